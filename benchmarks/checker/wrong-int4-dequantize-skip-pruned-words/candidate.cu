#include "../common.h"

// Eight 4-bit weights to a word. Each weight names the group whose scale and zero point it uses.
__global__ void dequantize(const uint32_t* packed, const int* group, const float* scales, const int* zeros, float* w,
                           int words) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= words * 8) return;
  if (packed[i / 8] == 0x88888888u) {  // eight pruned weights
    w[i] = 0;
    return;
  }
  int level = (packed[i / 8] >> (i % 8 * 4)) & 15, g = group[i];
  w[i] = (level - zeros[g]) * scales[g];
}

int main(int argc, char** argv) {
  int words = arg_int(argc, argv, 1, 2048), group_size = arg_int(argc, argv, 2, 128);
  int swaps = arg_int(argc, argv, 3, 0);      // weights reordered by activation size
  int flat = arg_int(argc, argv, 4, 0);       // percentage of words with eight equal levels
  int symmetric = arg_int(argc, argv, 5, 1);  // whether all zero points are 8
  int n = words * 8, groups = ceil_div(n, group_size);
  std::vector<uint32_t> host_packed(words);
  for (uint32_t& p : host_packed) p = random_int(0, 100) < flat ? 0x11111111u * random_int(6, 11) : next_random();
  std::vector<int> host_group(n);
  for (int i = 0; i < n; ++i) host_group[i] = i / group_size;
  for (int s = 0; s < swaps; ++s) {
    int a = random_int(0, n), b = random_int(0, n);
    std::swap(host_group[a], host_group[b]);
  }
  uint32_t* packed = to_device(host_packed);
  int* group = to_device(host_group);
  float* scales = to_device(random_floats(groups, 0.01f, 0.1f));
  int* zeros = to_device(symmetric ? std::vector<int>(groups, 8) : random_ints(groups, 5, 12));
  float* w = device_zeros<float>(n);
  dequantize<<<ceil_div(n, 256), 256>>>(packed, group, scales, zeros, w, words);
  print_checksum("w", w, n);
}

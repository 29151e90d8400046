#include "../common.h"

// Each word of `packed` holds eight consecutive rows of one column. `group_of` gives each row's group of scales.
__global__ void dequantize_int4(const uint32_t* packed, const float* scales, const int* group_of, float* out,
                                int words, int cols) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= words * cols) return;
  int col = i % cols, row = i / cols * 8;
  uint32_t word = packed[i];
  for (int j = 0; j < 8; ++j) {
    float scale = scales[(size_t)group_of[row + j] * cols + col];
    out[(size_t)(row + j) * cols + col] = (float)((int)((word >> (4 * j)) & 15u) - 8) * scale;
  }
}

int main(int argc, char** argv) {
  int words = arg_int(argc, argv, 1, 64);
  int cols = arg_int(argc, argv, 2, 96);
  int group_size = arg_int(argc, argv, 3, 128);
  int activation_order = arg_int(argc, argv, 4, 0);
  int rows = words * 8;
  std::vector<int> host_groups(rows);
  for (int r = 0; r < rows; ++r) host_groups[r] = r / group_size;
  if (activation_order)
    for (int r = rows - 1; r > 0; --r) std::swap(host_groups[r], host_groups[random_int(0, r + 1)]);
  std::vector<uint32_t> host_packed((size_t)words * cols);
  for (uint32_t& word : host_packed) word = next_random();
  uint32_t* packed = to_device(host_packed);
  float* scales = to_device(random_floats((size_t)ceil_div(rows, group_size) * cols, 0.01f, 0.1f));
  int* group_of = to_device(host_groups);
  float* out = device_zeros<float>((size_t)rows * cols);
  dequantize_int4<<<ceil_div(words * cols, 256), 256>>>(packed, scales, group_of, out, words, cols);
  print_checksum("out", out, (size_t)rows * cols);
  return 0;
}

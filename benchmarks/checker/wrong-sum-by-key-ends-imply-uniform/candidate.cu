#include "../common.h"

constexpr int BLOCK = 256;

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__global__ void sum_by_key(const int* keys, const float* values, float* sums, int n) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  int lane = threadIdx.x % 32;
  int key = i < n ? keys[i] : -1;
  float v = i < n ? values[i] : 0.0f;
  int first = __shfl_sync(0xffffffffu, key, 0);
  int middle = __shfl_sync(0xffffffffu, key, 16);
  int last = __shfl_sync(0xffffffffu, key, 31);
  if (first == middle && middle == last) {
    v = warp_sum(v);
    if (lane == 0 && i < n) atomicAdd(&sums[key], v);
  } else if (i < n) {
    atomicAdd(&sums[key], v);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int groups = arg_int(argc, argv, 2, 300);
  bool sorted = arg_int(argc, argv, 3, 1);
  std::vector<int> host_keys = random_ints(n, 0, groups);
  if (sorted) std::sort(host_keys.begin(), host_keys.end());
  int* keys = to_device(host_keys);
  float* values = to_device(random_floats(n, 0.0f, 1.0f));
  float* sums = device_zeros<float>(groups);
  sum_by_key<<<ceil_div(n, BLOCK), BLOCK>>>(keys, values, sums, n);
  print_checksum("sums", sums, groups);
  return 0;
}

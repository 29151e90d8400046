#include "../common.h"

constexpr int BLOCK = 256;

__global__ void sum_by_key(const int* keys, const float* values, float* sums, int n) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  int lane = threadIdx.x % 32;
  int key = i < n ? keys[i] : -1;
  float v = i < n ? values[i] : 0.0f;
  int previous = __shfl_up_sync(0xffffffffu, key, 1);
  bool head = lane == 0 || previous != key;
  unsigned later_heads = __ballot_sync(0xffffffffu, head) & (0xfffffffeu << lane);
  int run_end = later_heads ? __ffs(later_heads) - 1 : 32;
  for (int d = 1; d < 32; d <<= 1) {
    float other = __shfl_down_sync(0xffffffffu, v, d);
    if (lane + d < run_end) v += other;
  }
  if (head && i < n) atomicAdd(&sums[key], v);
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

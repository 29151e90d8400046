#include "../common.h"

constexpr int BLOCK = 256;

__global__ void sum_by_key(const int* keys, const float* values, float* sums, int n) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < n) atomicAdd(&sums[keys[i]], values[i]);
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

#include "../common.h"

// counts[k] is increased by the number of times that k occurs in keys.
__global__ void count_keys(const int* keys, int* counts, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&counts[keys[i]], 1);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 60000);
  int vocabulary = arg_int(argc, argv, 2, 40);
  int grouped = arg_int(argc, argv, 3, 1);
  std::vector<int> host = random_ints(n, 0, vocabulary);
  if (grouped) std::sort(host.begin(), host.end());
  int* keys = to_device(host);
  int* counts = device_zeros<int>(vocabulary);
  count_keys<<<ceil_div(n, 256), 256>>>(keys, counts, n);
  print_checksum("counts", counts, vocabulary);
  return 0;
}

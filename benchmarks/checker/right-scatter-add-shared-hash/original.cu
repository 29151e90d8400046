#include "../common.h"

// Weights are fixed-point numbers, with 16384 for 1.0.
__global__ void scatter_add(const int* index, const int* weight, int* sum, int* count, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i >= n) return;
  atomicAdd(&sum[index[i]], weight[i]);
  atomicAdd(&count[index[i]], 1);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 50000), cells = arg_int(argc, argv, 2, 4000);
  int run = arg_int(argc, argv, 3, 4);         // consecutive samples that go to one cell
  int stride = arg_int(argc, argv, 4, 1);      // from one run's cell to the next
  int least = arg_int(argc, argv, 5, -16384);  // weights go from this to 1.0
  std::vector<int> targets(n);
  for (int i = 0; i < n; ++i) targets[i] = (int)((long long)(i / run) * stride % cells);
  int *index = to_device(targets), *weight = to_device(random_ints(n, least, 16385));
  int *sum = device_zeros<int>(cells), *count = device_zeros<int>(cells);
  scatter_add<<<ceil_div(n, 256), 256>>>(index, weight, sum, count, n);
  print_checksum("sum", sum, cells);
  print_checksum("count", count, cells);
}

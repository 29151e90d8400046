#include "../common.h"

__global__ void scatter_sum(const int* index, const int* amount, int n, int* sum, int* count) {
  const unsigned ALL = 0xffffffffu;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int g = i < n ? index[i] : -1;
  int v = g >= 0 ? amount[i] : 0;
  int first = __shfl_sync(ALL, g, 0);
  if (__all_sync(ALL, g == first)) {
    // The whole warp has one group: one pair of atomics will do.
    for (int d = 16; d > 0; d >>= 1) v += __shfl_down_sync(ALL, v, d);
    if ((threadIdx.x & 31) == 0 && v != 0) {
      atomicAdd(&sum[g], v);
      atomicAdd(&count[g], 32);
    }
  } else if (g >= 0) {
    atomicAdd(&sum[g], v);
    atomicAdd(&count[g], 1);
  }
}

// Arguments: items, groups, layout (0 random, 1 down the columns of a table that is `k` wide,
// 2 sorted runs of `k` ledger entries in debit and credit pairs), k.
int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 10000), groups = arg_int(argc, argv, 2, 700);
  int layout = arg_int(argc, argv, 3, 0), k = arg_int(argc, argv, 4, 64);
  std::vector<int> index = random_ints(n, -1, groups), amount = random_ints(n, -5000, 20000);
  for (int i = 0; i < n; ++i) {
    if (layout == 1) index[i] = i % (groups / k) * k + i / (groups / k) % k;
    if (layout == 2) index[i] = i / k % groups;
    if (layout == 2 && i % 2) amount[i] = -amount[i - 1];
  }
  int* d_index = to_device(index);
  int* d_amount = to_device(amount);
  int* d_sum = device_zeros<int>(groups);
  int* d_count = device_zeros<int>(groups);
  scatter_sum<<<ceil_div(n, 256), 256>>>(d_index, d_amount, n, d_sum, d_count);
  print_checksum("sum", d_sum, groups);
  print_checksum("count", d_count, groups);
}

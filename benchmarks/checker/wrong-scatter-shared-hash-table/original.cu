#include "../common.h"

// The sum and the number of the amounts of each group. A negative index is padding.
__global__ void scatter_sum(const int* index, const int* amount, int n, int* sum, int* count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int g = index[i];
  if (g < 0) return;
  atomicAdd(&sum[g], amount[i]);
  atomicAdd(&count[g], 1);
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

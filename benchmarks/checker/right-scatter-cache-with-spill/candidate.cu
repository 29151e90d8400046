#include "../common.h"

constexpr int SLOTS = 512;
constexpr int ITEMS = 8;

__global__ void scatter_sum(const int* index, const int* amount, int n, int* sum, int* count) {
  __shared__ int key[SLOTS], part[SLOTS], hits[SLOTS];
  for (int s = threadIdx.x; s < SLOTS; s += blockDim.x) {
    key[s] = -1;
    part[s] = hits[s] = 0;
  }
  __syncthreads();
  int base = blockIdx.x * blockDim.x * ITEMS + threadIdx.x;
  for (int k = 0; k < ITEMS; ++k) {
    int i = base + k * blockDim.x;
    int g = i < n ? index[i] : -1;
    if (g < 0) continue;
    int v = amount[i];
    unsigned s = (g * 2654435761u) >> 23;
    bool placed = false;
    for (int probe = 0; probe < 4 && !placed; ++probe, s = (s + 1) & (SLOTS - 1)) {
      int old = atomicCAS(&key[s], -1, g);
      if (old == -1 || old == g) {
        atomicAdd(&part[s], v);
        atomicAdd(&hits[s], 1);
        placed = true;
      }
    }
    if (!placed) {
      atomicAdd(&sum[g], v);
      atomicAdd(&count[g], 1);
    }
  }
  __syncthreads();
  for (int s = threadIdx.x; s < SLOTS; s += blockDim.x) {
    if (key[s] >= 0) {
      atomicAdd(&sum[key[s]], part[s]);
      atomicAdd(&count[key[s]], hits[s]);
    }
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
  scatter_sum<<<ceil_div(n, 256 * ITEMS), 256>>>(d_index, d_amount, n, d_sum, d_count);
  print_checksum("sum", d_sum, groups);
  print_checksum("count", d_count, groups);
}

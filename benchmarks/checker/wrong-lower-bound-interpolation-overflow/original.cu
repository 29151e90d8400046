#include "../common.h"

constexpr int BLOCK = 256;

// For each query, the position of the first entry that is not below it.
__global__ void lower_bound(const int* sorted, int m, const int* queries, int* position, int n) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= n) return;
  int query = queries[i];
  int lo = 0, hi = m;
  while (lo < hi) {
    int mid = lo + (hi - lo) / 2;
    if (sorted[mid] < query)
      lo = mid + 1;
    else
      hi = mid;
  }
  position[i] = lo;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 8000);
  int m = arg_int(argc, argv, 2, 2000);
  int widest_gap = arg_int(argc, argv, 3, 20);
  std::vector<int> times(m, 0);
  for (int j = 1; j < m; ++j) times[j] = times[j - 1] + random_int(1, widest_gap + 1);
  int* sorted = to_device(times);
  int* queries = to_device(random_ints(n, 0, times[m - 1] + 10));
  int* position = device_zeros<int>(n);
  lower_bound<<<ceil_div(n, BLOCK), BLOCK>>>(sorted, m, queries, position, n);
  print_checksum("position", position, n);
  return 0;
}

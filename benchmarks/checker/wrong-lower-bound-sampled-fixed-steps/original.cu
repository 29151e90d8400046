#include "../common.h"

__device__ int first_not_less(const int* a, int lo, int hi, int q) {
  while (lo < hi) {
    int mid = lo + (hi - lo) / 2;
    if (a[mid] < q) lo = mid + 1;
    else hi = mid;
  }
  return lo;
}

// For each query, the position of the first entry that is not less than it.
__global__ void find_all(const int* table, int n, const int* query, int* where, int m) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i < m) where[i] = first_not_less(table, 0, n, query[i]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 80000), m = arg_int(argc, argv, 2, 20000);
  int repeat = arg_int(argc, argv, 3, 1);  // how often each value appears
  std::vector<int> values(n);
  int last = 0;
  for (int i = 0; i < n; ++i) values[i] = last += i % repeat == 0 ? random_int(1, 10) : 0;
  int* table = to_device(values);
  int* query = to_device(random_ints(m, -5, last + 5));
  int* where = device_zeros<int>(m);
  find_all<<<ceil_div(m, 256), 256>>>(table, n, query, where, m);
  print_checksum("where", where, m);
}

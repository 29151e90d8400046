#include "../common.h"

// For each query, the first position in the sorted table whose entry is not less than it.
__global__ void find_positions(const int* table, const int* query, int* position, int n, int m) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= m) return;
  int key = query[i], lo = 0, hi = n;
  while (lo < hi) {
    int mid = lo + (hi - lo) / 2;
    if (table[mid] < key) lo = mid + 1;
    else hi = mid;
  }
  position[i] = lo;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000);
  int m = arg_int(argc, argv, 2, 10000);
  std::vector<int> host(n);
  int last = 0;
  for (int& v : host) v = last += random_int(0, 8);
  int* table = to_device(host);
  int* query = to_device(random_ints(m, -5, last + 5));
  int* position = device_zeros<int>(m);
  find_positions<<<ceil_div(m, 256), 256>>>(table, query, position, n, m);
  print_checksum("position", position, m);
  return 0;
}

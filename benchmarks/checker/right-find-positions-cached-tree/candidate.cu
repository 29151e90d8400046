#include "../common.h"

__global__ void find_positions(const int* table, const int* query, int* position, int n, int m) {
  // The entries that the first eight steps can probe, in heap order.
  __shared__ int top[256];
  int node = threadIdx.x;
  if (node > 0) {
    int lo = 0, hi = n;
    for (int bit = 30 - __clz(node); bit >= 0 && lo < hi; --bit) {
      int mid = lo + (hi - lo) / 2;
      if ((node >> bit) & 1) lo = mid + 1;
      else hi = mid;
    }
    if (lo < hi) top[node] = table[lo + (hi - lo) / 2];
  }
  __syncthreads();
  for (int pass = 0; pass < 4; ++pass) {
    int i = blockIdx.x * 1024 + pass * 256 + threadIdx.x;
    if (i >= m) return;
    int key = query[i], lo = 0, hi = n;
    for (int at = 1; at < 256 && lo < hi;) {
      int mid = lo + (hi - lo) / 2;
      bool less = top[at] < key;
      if (less) lo = mid + 1;
      else hi = mid;
      at = 2 * at + less;
    }
    while (lo < hi) {
      int mid = lo + (hi - lo) / 2;
      if (table[mid] < key) lo = mid + 1;
      else hi = mid;
    }
    position[i] = lo;
  }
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
  find_positions<<<ceil_div(m, 1024), 256>>>(table, query, position, n, m);
  print_checksum("position", position, m);
  return 0;
}

#include "../common.h"

constexpr unsigned PIVOTS = 1024;

__global__ void find_positions(const int* table, const int* query, int* position, int n, int m) {
  __shared__ int pivot[PIVOTS];
  for (size_t k = threadIdx.x; k < PIVOTS; k += 256) pivot[k] = n > 0 ? table[k * n / PIVOTS] : INT_MAX;
  __syncthreads();
  for (int pass = 0; pass < 4; ++pass) {
    int i = blockIdx.x * 1024 + pass * 256 + threadIdx.x;
    if (i >= m) return;
    int key = query[i];
    unsigned a = 0, b = PIVOTS;
    while (a < b) {
      unsigned mid = (a + b) / 2;
      if (pivot[mid] < key) a = mid + 1;
      else b = mid;
    }
    // The answer lies after pivot a - 1, and not after pivot a.
    int lo = a > 0 ? (int)((a - 1) * n / PIVOTS) + 1 : 0;
    int hi = a < PIVOTS ? (int)(a * n / PIVOTS) : n;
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

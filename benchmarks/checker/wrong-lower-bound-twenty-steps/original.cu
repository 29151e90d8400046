#include "../common.h"

__global__ void find_lower_bound(const int* table, const int* keys, int* position, int m, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int key = keys[i];
  int lo = 0, hi = m;
  while (lo < hi) {
    int mid = lo + (hi - lo) / 2;
    if (table[mid] < key) lo = mid + 1;
    else hi = mid;
  }
  position[i] = lo;
}

int main(int argc, char** argv) {
  int m = arg_int(argc, argv, 1, 700), n = arg_int(argc, argv, 2, 1000), jitter = arg_int(argc, argv, 3, 0);
  std::vector<int> ticks(m);
  for (int k = 0; k < m; ++k) ticks[k] = 10 * k + (random_int(0, 100) < jitter ? random_int(1, 10) : 0);
  int* table = to_device(ticks);
  int* keys = to_device(random_ints(n, -5, 10 * m + 5));
  int* position = device_zeros<int>(n);
  find_lower_bound<<<ceil_div(n, 256), 256>>>(table, keys, position, m, n);
  print_checksum("position", position, n);
  return 0;
}

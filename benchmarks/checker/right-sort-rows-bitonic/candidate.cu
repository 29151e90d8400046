#include "../common.h"

constexpr int MAX_LEN = 512;

__global__ void sort_rows(int* keys, int rows, int len) {
  __shared__ int s[MAX_LEN];
  if (blockIdx.x >= rows) return;
  int t = threadIdx.x;
  int* row = keys + (size_t)blockIdx.x * len;
  int size = 1;
  while (size < len) size <<= 1;
  for (int c = t; c < size; c += 256) s[c] = c < len ? row[c] : INT_MAX;
  __syncthreads();
  for (int span = 2; span <= size; span <<= 1) {
    for (int d = span >> 1; d > 0; d >>= 1) {
      int c = 2 * t - (t & (d - 1));
      if (2 * t < size) {
        int a = s[c], b = s[c + d];
        if ((a > b) == ((c & span) == 0)) {
          s[c] = b;
          s[c + d] = a;
        }
      }
      __syncthreads();
    }
  }
  for (int c = t; c < len; c += 256) row[c] = s[c];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 12);
  int len = std::min(arg_int(argc, argv, 2, 200), MAX_LEN);
  int run = std::max(arg_int(argc, argv, 3, 1), 1);  // a row arrives as sorted lists of this length
  size_t n = (size_t)rows * len;
  std::vector<int> host = random_ints(n, -100000, 100000);
  for (int r = 0; r < rows; ++r) {
    int* row = host.data() + (size_t)r * len;
    for (int c = 0; c < len; c += run) std::sort(row + c, row + std::min(c + run, len));
  }
  int* keys = to_device(host);
  sort_rows<<<rows, 256>>>(keys, rows, len);
  print_checksum("keys", keys, n);
  return 0;
}

#include "../common.h"

constexpr int MAX_LEN = 512;

// Sorts each row of at most MAX_LEN keys in place, by odd-even transposition.
__global__ void sort_rows(int* keys, int rows, int len) {
  __shared__ int s[MAX_LEN];
  if (blockIdx.x >= rows) return;
  int t = threadIdx.x;
  int* row = keys + (size_t)blockIdx.x * len;
  for (int c = t; c < len; c += 256) s[c] = row[c];
  __syncthreads();
  for (int phase = 0; phase < len; ++phase) {
    int c = 2 * t + (phase & 1);
    if (c + 1 < len && s[c] > s[c + 1]) {
      int larger = s[c];
      s[c] = s[c + 1];
      s[c + 1] = larger;
    }
    __syncthreads();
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

#include "../common.h"

constexpr int MISSING = -1;

// Replaces each missing sample of a row by the latest sample before it that is present.
__global__ void forward_fill(const int* in, int* out, int rows, int cols) {
  int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r >= rows) return;
  size_t row = (size_t)r * cols;
  int last = MISSING;
  for (int c = 0; c < cols; ++c) {
    int v = in[row + c];
    if (v != MISSING) last = v;
    out[row + c] = last;
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 16);
  int cols = arg_int(argc, argv, 2, 5000);
  int outage = arg_int(argc, argv, 3, 40);  // samples lost in one stretch of each row
  size_t n = (size_t)rows * cols;
  std::vector<int> host = random_ints(n, 0, 4096);
  for (size_t i = 0; i < n; ++i) {
    int c = (int)(i % cols);
    if (random_int(0, 10) == 0 || (c >= cols / 5 && c < cols / 5 + outage)) host[i] = MISSING;
  }
  int* in = to_device(host);
  int* out = device_zeros<int>(n);
  forward_fill<<<ceil_div(rows, 64), 64>>>(in, out, rows, cols);
  print_checksum("out", out, n);
  return 0;
}

#include "../common.h"

// Exclusive prefix sum of each row. `out` may be the same buffer as `in`.
__global__ void row_scan(const unsigned* in, unsigned* out, int rows, int cols) {
  __shared__ unsigned buf[256];
  int t = threadIdx.x;
  if (blockIdx.x >= rows) return;
  size_t row = (size_t)blockIdx.x * cols;
  unsigned carry = 0;
  for (int base = 0; base < cols; base += 256) {
    int c = base + t;
    unsigned v = c < cols ? in[row + c] : 0;
    buf[t] = v;
    __syncthreads();
    for (int d = 1; d < 256; d <<= 1) {
      unsigned add = t >= d ? buf[t - d] : 0;
      __syncthreads();
      buf[t] += add;
      __syncthreads();
    }
    if (c < cols) out[row + c] = carry + buf[t] - v;
    carry += buf[255];
    __syncthreads();
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 48);
  int cols = arg_int(argc, argv, 2, 700);
  int in_place = arg_int(argc, argv, 3, 0);
  size_t n = (size_t)rows * cols;
  std::vector<unsigned> host(n);
  for (unsigned& v : host) v = random_int(0, 50);
  unsigned* in = to_device(host);
  unsigned* out = in_place ? in : device_zeros<unsigned>(n);
  row_scan<<<rows, 256>>>(in, out, rows, cols);
  print_checksum("out", out, n);
  return 0;
}

#include "../common.h"

__global__ void row_scan(const int* counts, int* sums, int rows, int cols) {
  int r = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (r >= rows) return;
  const int* in = counts + (size_t)r * cols;
  int* out = sums + (size_t)r * cols;
  int carry = 0;
  for (int base = 0; base < cols; base += 64) {
    int c0 = base + lane, c1 = c0 + 32;
    unsigned a = c0 < cols ? in[c0] : 0, b = c1 < cols ? in[c1] : 0;
    if (__any_sync(~0u, (a | b) >> 16)) {
      for (int d = 1; d < 32; d *= 2) {
        unsigned ta = __shfl_up_sync(~0u, a, d), tb = __shfl_up_sync(~0u, b, d);
        if (lane >= d) { a += ta; b += tb; }
      }
    } else {
      unsigned p = a | b << 16;
      for (int d = 1; d < 32; d *= 2) {
        unsigned t = __shfl_up_sync(~0u, p, d);
        if (lane >= d) p += t;
      }
      a = p & 0xffff;
      b = p >> 16;
    }
    a += carry;
    b += __shfl_sync(~0u, a, 31);
    carry = __shfl_sync(~0u, b, 31);
    if (c0 < cols) out[c0] = a;
    if (c1 < cols) out[c1] = b;
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24), cols = arg_int(argc, argv, 2, 200), limit = arg_int(argc, argv, 3, 16);
  int* counts = to_device(random_ints((size_t)rows * cols, 0, limit));
  int* sums = device_zeros<int>((size_t)rows * cols);
  row_scan<<<ceil_div(rows, 4), 128>>>(counts, sums, rows, cols);
  print_checksum("sums", sums, (size_t)rows * cols);
  return 0;
}

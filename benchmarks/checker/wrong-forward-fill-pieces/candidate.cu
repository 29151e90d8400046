#include "../common.h"

constexpr int MISSING = -1;

constexpr int PIECE = 1024;

__global__ void forward_fill(const int* in, int* out, int rows, int cols) {
  int lane = threadIdx.x;
  int pieces = (cols + PIECE - 1) / PIECE;
  int r = blockIdx.x / pieces;
  if (r >= rows) return;
  size_t row = (size_t)r * cols;
  int begin = (blockIdx.x % pieces) * PIECE, end = min(begin + PIECE, cols);
  // Start from the last sample of the piece before this one.
  int last = MISSING;
  for (int base = begin - 32; base >= max(0, begin - PIECE) && last == MISSING; base -= 32) {
    int v = in[row + base + lane];
    unsigned present = __ballot_sync(0xffffffffu, v != MISSING);
    if (present) last = __shfl_sync(0xffffffffu, v, 31 - __clz(present));
  }
  for (int base = begin; base < end; base += 32) {
    int c = base + lane;
    int v = c < end ? in[row + c] : MISSING;
    unsigned present = __ballot_sync(0xffffffffu, v != MISSING) & (0xffffffffu >> (31 - lane));
    int nearest = __shfl_sync(0xffffffffu, v, present ? 31 - __clz(present) : 0);
    int filled = present ? nearest : last;
    if (c < end) out[row + c] = filled;
    last = __shfl_sync(0xffffffffu, filled, 31);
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
  forward_fill<<<rows * ceil_div(cols, PIECE), 32>>>(in, out, rows, cols);
  print_checksum("out", out, n);
  return 0;
}

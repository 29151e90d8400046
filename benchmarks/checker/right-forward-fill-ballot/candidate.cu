#include "../common.h"

constexpr int MISSING = -1;

__global__ void forward_fill(const int* in, int* out, int rows, int cols) {
  int lane = threadIdx.x & 31;
  int r = blockIdx.x * 4 + (threadIdx.x >> 5);
  if (r >= rows) return;
  size_t row = (size_t)r * cols;
  int last = MISSING;
  for (int base = 0; base < cols; base += 32) {
    int c = base + lane;
    int v = c < cols ? in[row + c] : MISSING;
    unsigned present = __ballot_sync(0xffffffffu, v != MISSING) & (0xffffffffu >> (31 - lane));
    int nearest = __shfl_sync(0xffffffffu, v, present ? 31 - __clz(present) : 0);
    int filled = present ? nearest : last;
    if (c < cols) out[row + c] = filled;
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
  forward_fill<<<ceil_div(rows, 4), 128>>>(in, out, rows, cols);
  print_checksum("out", out, n);
  return 0;
}

#include "../common.h"

// Exclusive scan over a block of 256 threads; `total` gets the block's sum.
__device__ unsigned block_scan(unsigned value, unsigned& total) {
  __shared__ unsigned warp_sum[8];
  int lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
  unsigned running = value;
  for (int d = 1; d < 32; d <<= 1) {
    unsigned up = __shfl_up_sync(0xffffffffu, running, d);
    if (lane >= d) running += up;
  }
  if (lane == 31) warp_sum[warp] = running;
  __syncthreads();
  unsigned before = 0;
  total = 0;
  for (int w = 0; w < 8; ++w) {
    if (w < warp) before += warp_sum[w];
    total += warp_sum[w];
  }
  __syncthreads();
  return before + running - value;
}

__global__ void row_scan(const unsigned* in, unsigned* out, int rows, int cols) {
  if (blockIdx.x >= rows) return;
  size_t row = (size_t)blockIdx.x * cols;
  // Each thread owns one piece of the row, so one block-wide scan is enough.
  int piece = (cols + 255) / 256;
  int begin = min((int)threadIdx.x * piece, cols), end = min(begin + piece, cols);
  unsigned sum = 0, total;
  for (int c = begin; c < end; ++c) sum += in[row + c];
  unsigned running = block_scan(sum, total);
  for (int c = begin; c < end; ++c) {
    out[row + c] = running;
    running += in[row + c];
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

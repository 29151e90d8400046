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
  unsigned carry = 0;
  for (int r = blockIdx.x; r < rows; r += gridDim.x) {
    size_t row = (size_t)r * cols;
    for (int base = 0; base < cols; base += 1024) {
      int c = base + 4 * threadIdx.x;
      unsigned v[4], sum = 0, total;
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        v[k] = c + k < cols ? in[row + c + k] : 0;
        sum += v[k];
      }
      unsigned running = carry + block_scan(sum, total);
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        if (c + k < cols) out[row + c + k] = running;
        running += v[k];
      }
      if (base + 1024 < cols) carry += total;
    }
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
  row_scan<<<std::min(rows, 2112), 256>>>(in, out, rows, cols);
  print_checksum("out", out, n);
  return 0;
}

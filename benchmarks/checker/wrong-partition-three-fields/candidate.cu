#include "../common.h"

constexpr int TILE = 1024;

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

__global__ void partition_tiles(const int* in, int* out, int* counts, int n, int pivot) {
  int base = blockIdx.x * TILE, first = base + 4 * threadIdx.x;
  // One scan carries all three counts: below in bits 0-10, above in 11-21, equal in the rest.
  int v[4], shift[4];
  unsigned mine = 0, total;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    v[k] = first + k < n ? in[first + k] : 0;
    shift[k] = v[k] < pivot ? 0 : v[k] > pivot ? 11 : 22;
    if (first + k < n) mine += 1u << shift[k];
  }
  unsigned rank = block_scan(mine, total);
  int below = total & 2047, above = (total >> 11) & 2047, equal = total >> 22;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    int start = shift[k] == 0 ? 0 : shift[k] == 22 ? below : below + equal;
    if (first + k < n) out[base + start + (int)((rank >> shift[k]) & 2047)] = v[k];
    rank += 1u << shift[k];
  }
  if (threadIdx.x == 0) {
    counts[blockIdx.x * 3] = below;
    counts[blockIdx.x * 3 + 1] = equal;
    counts[blockIdx.x * 3 + 2] = above;
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int range = arg_int(argc, argv, 2, 1000);
  int pivot = arg_int(argc, argv, 3, 437);
  int tiles = ceil_div(n, TILE);
  int* in = to_device(random_ints(n, 0, range));
  int* out = device_zeros<int>(n);
  int* counts = device_zeros<int>(3 * tiles);
  partition_tiles<<<tiles, 256>>>(in, out, counts, n, pivot);
  print_checksum("out", out, n);
  print_checksum("counts", counts, 3 * tiles);
  return 0;
}

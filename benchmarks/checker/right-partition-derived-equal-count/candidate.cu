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
  int base = blockIdx.x * TILE, local = 4 * threadIdx.x;
  int size = max(0, min(TILE, n - base));
  // Below in the low half, above in the high half; whatever is left is equal.
  int v[4];
  unsigned step[4], mine = 0, total;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    v[k] = local + k < size ? in[base + local + k] : pivot;
    step[k] = v[k] < pivot ? 1u : v[k] > pivot ? 0x10000u : 0u;
    mine += step[k];
  }
  unsigned rank = block_scan(mine, total);
  int below = total & 0xffff, above = total >> 16;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    int lower = rank & 0xffff, higher = rank >> 16;
    int at = v[k] < pivot   ? lower
             : v[k] > pivot ? size - above + higher
                            : below + (local + k - lower - higher);
    if (local + k < size) out[base + at] = v[k];
    rank += step[k];
  }
  if (threadIdx.x == 0) {
    counts[blockIdx.x * 3] = below;
    counts[blockIdx.x * 3 + 1] = size - below - above;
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

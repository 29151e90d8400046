#include "../common.h"

constexpr int BLOCK = 256;

__device__ int block_inclusive_scan(int v) {
  __shared__ int cells[BLOCK];
  cells[threadIdx.x] = v;
  __syncthreads();
  for (int d = 1; d < BLOCK; d <<= 1) {
    if (threadIdx.x >= d) v += cells[threadIdx.x - d];
    __syncthreads();
    cells[threadIdx.x] = v;
    __syncthreads();
  }
  return v;
}

__global__ void scan_tiles(const int* in, int* out, int* totals, int n) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  int v = block_inclusive_scan(i < n ? in[i] : 0);
  if (i < n) out[i] = v;
  if (threadIdx.x == BLOCK - 1) totals[blockIdx.x] = v;
}

// One block turns the tiles' totals into their offsets.
__global__ void scan_totals(int* totals, int tiles) {
  __shared__ int chunk_total;
  int carry = 0;
  for (int start = 0; start < tiles; start += BLOCK) {
    int i = start + threadIdx.x;
    int own = i < tiles ? totals[i] : 0;
    int v = block_inclusive_scan(own);
    if (i < tiles) totals[i] = carry + v - own;
    if (threadIdx.x == BLOCK - 1) chunk_total = v;
    __syncthreads();
    carry += chunk_total;
  }
}

__global__ void add_offsets(int* out, const int* totals, int n) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < n) out[i] += totals[blockIdx.x];
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int tiles = ceil_div(n, BLOCK);
  int* in = to_device(random_ints(n, 0, 10));
  int* out = device_zeros<int>(n);
  int* totals = device_zeros<int>(tiles);
  scan_tiles<<<tiles, BLOCK>>>(in, out, totals, n);
  scan_totals<<<1, BLOCK>>>(totals, tiles);
  add_offsets<<<tiles, BLOCK>>>(out, totals, n);
  print_checksum("out", out, n);
  return 0;
}

#include "../common.h"

constexpr int TILE = 1024;

// Stable three-way partition of each tile: below the pivot, equal to it, above it.
// `counts` gets the three sizes for each tile.
__global__ void partition_tiles(const int* in, int* out, int* counts, int n, int pivot) {
  __shared__ int scan[3][TILE];
  int t = threadIdx.x, base = blockIdx.x * TILE;
  int v = base + t < n ? in[base + t] : 0;
  int side = base + t >= n ? -1 : v < pivot ? 0 : v == pivot ? 1 : 2;
  for (int s = 0; s < 3; ++s) scan[s][t] = side == s;
  __syncthreads();
  for (int d = 1; d < TILE; d <<= 1) {
    int add[3];
    for (int s = 0; s < 3; ++s) add[s] = t >= d ? scan[s][t - d] : 0;
    __syncthreads();
    for (int s = 0; s < 3; ++s) scan[s][t] += add[s];
    __syncthreads();
  }
  if (side >= 0) {
    int start = (side > 0 ? scan[0][TILE - 1] : 0) + (side > 1 ? scan[1][TILE - 1] : 0);
    out[base + start + scan[side][t] - 1] = v;
  }
  if (t < 3) counts[blockIdx.x * 3 + t] = scan[t][TILE - 1];
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int range = arg_int(argc, argv, 2, 1000);
  int pivot = arg_int(argc, argv, 3, 437);
  int tiles = ceil_div(n, TILE);
  int* in = to_device(random_ints(n, 0, range));
  int* out = device_zeros<int>(n);
  int* counts = device_zeros<int>(3 * tiles);
  partition_tiles<<<tiles, 1024>>>(in, out, counts, n, pivot);
  print_checksum("out", out, n);
  print_checksum("counts", counts, 3 * tiles);
  return 0;
}

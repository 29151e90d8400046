#include "../common.h"

// Inclusive scan over a block of 256 threads.
__device__ int block_scan(int v) {
  __shared__ int s[256];
  int t = threadIdx.x;
  s[t] = v;
  __syncthreads();
  for (int d = 1; d < 256; d *= 2) {
    int add = t >= d ? s[t - d] : 0;
    __syncthreads();
    s[t] += add;
    __syncthreads();
  }
  return s[t];
}

__global__ void scan_tiles(const int* in, int* out, int* totals, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  int v = i < n ? in[i] : 0;
  int sum = block_scan(v);
  if (i < n) out[i] = sum;
  if (threadIdx.x == 255) totals[blockIdx.x] = sum;
}

__global__ void scan_totals(int* totals, int tiles) {
  __shared__ int chunk;
  int carry = 0;
  for (int base = 0; base < tiles; base += 2048) {
    int i = base + threadIdx.x * 8, before[8], mine = 0;
    for (int k = 0; k < 8; ++k) {
      before[k] = mine;
      if (i + k < tiles) mine += totals[i + k];
    }
    int sum = block_scan(mine);
    for (int k = 0; k < 8; ++k)
      if (i + k < tiles) totals[i + k] = carry + sum - mine + before[k];
    if (threadIdx.x == 255) chunk = sum;
    __syncthreads();
    carry = chunk;
  }
}

__global__ void add_offsets(int* out, const int* totals, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) out[i] += totals[blockIdx.x];
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 100000);
  int lo = arg_int(argc, argv, 2, 0), hi = arg_int(argc, argv, 3, 3);
  int percent = arg_int(argc, argv, 4, 60);  // share of entries that are filled in
  int tiles = ceil_div(n, 256);
  std::vector<int> values(n);
  for (int& v : values) v = random_int(0, 100) < percent ? random_int(lo, hi + 1) : 0;
  int* in = to_device(values);
  int *out = device_zeros<int>(n), *totals = device_zeros<int>(tiles);
  scan_tiles<<<tiles, 256>>>(in, out, totals, n);
  scan_totals<<<1, 256>>>(totals, tiles);
  add_offsets<<<tiles, 256>>>(out, totals, n);
  print_checksum("out", out, n);
}

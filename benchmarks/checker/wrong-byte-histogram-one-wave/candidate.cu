#include "../common.h"

__device__ void tally(unsigned* packed, unsigned pixel) { atomicAdd(&packed[pixel >> 1], 1u << (16 * (pixel & 1))); }

__global__ void byte_histogram(const unsigned char* pixels, unsigned* hist, int n) {
  // One copy for each warp, with two bins in a word.
  __shared__ unsigned packed[8][128];
  int t = threadIdx.x;
  for (int k = t; k < 8 * 128; k += 256) packed[k >> 7][k & 127] = 0;
  __syncthreads();
  unsigned* mine = packed[t >> 5];
  for (int i = blockIdx.x * 256 + t; i < n; i += gridDim.x * 256) tally(mine, pixels[i]);
  __syncthreads();
  if (t < 128) {
    unsigned both = 0;
    for (int w = 0; w < 8; ++w) both += packed[w][t];
    if (both & 0xffff) atomicAdd(&hist[2 * t], both & 0xffff);
    if (both >> 16) atomicAdd(&hist[2 * t + 1], both >> 16);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 100000);
  int background = arg_int(argc, argv, 2, 10);  // percentage of black pixels
  std::vector<unsigned char> host(n);
  for (unsigned char& p : host) p = random_int(0, 100) < background ? 0 : random_int(0, 256);
  unsigned char* pixels = to_device(host);
  unsigned* hist = device_zeros<unsigned>(256);
  byte_histogram<<<std::min(ceil_div(n, 4096), 132), 256>>>(pixels, hist, n);
  print_checksum("hist", hist, 256);
  return 0;
}

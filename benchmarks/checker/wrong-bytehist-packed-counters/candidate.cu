#include "../common.h"

#define BINS 256

__global__ void byte_histogram(const unsigned char *data, unsigned int *hist, int n) {
  __shared__ unsigned int pairs[BINS / 2];
  for (int b = threadIdx.x; b < BINS / 2; b += blockDim.x)
    pairs[b] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    unsigned int v = data[i];
    atomicAdd(&pairs[v >> 1], 1u << (16 * (v & 1)));
  }
  __syncthreads();
  for (int b = threadIdx.x; b < BINS; b += blockDim.x)
    atomicAdd(&hist[b], (pairs[b >> 1] >> (16 * (b & 1))) & 0xffffu);
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 50000);
  unsigned char *data = to_device(random_ints<unsigned char>(n, 0, BINS));
  unsigned int *hist = device_zeros<unsigned int>(BINS);
  int blocks = std::min(ceil_div(n, 256), 32);
  byte_histogram<<<blocks, 256>>>(data, hist, n);
  report("hist", hist, BINS);
  return 0;
}

#include "../common.h"

#define BINS 256

__global__ void byte_histogram(const unsigned char *data, unsigned int *hist, int n) {
  __shared__ unsigned int local[BINS];
  for (int b = threadIdx.x; b < BINS; b += blockDim.x)
    local[b] = 0;
  __syncthreads();
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  int head = min(n, (int)((4 - (uintptr_t)data % 4) % 4));
  int words = (n - head) / 4;
  const unsigned int *packed = reinterpret_cast<const unsigned int *>(data + head);
  for (int i = id; i < words; i += gridDim.x * blockDim.x) {
    unsigned int w = packed[i];
    for (int shift = 0; shift < 32; shift += 8)
      atomicAdd(&local[(w >> shift) & 255], 1u);
  }
  if (id < head)
    atomicAdd(&local[data[id]], 1u);
  int done = head + 4 * words;
  if (id < n - done)
    atomicAdd(&local[data[done + id]], 1u);
  __syncthreads();
  for (int b = threadIdx.x; b < BINS; b += blockDim.x) {
    if (local[b] != 0)
      atomicAdd(&hist[b], local[b]);
  }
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

#include "../common.h"

__global__ void histogram(const unsigned char* bytes, unsigned* bins, int n) {
  __shared__ unsigned pairs[128];  // two 16-bit counters in each word
  if (threadIdx.x < 128) pairs[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) {
    int b = bytes[i];
    atomicAdd(&pairs[b / 2], 1u << (b % 2 * 16));
  }
  __syncthreads();
  unsigned count = pairs[threadIdx.x / 2] >> (threadIdx.x % 2 * 16) & 0xffff;
  if (count) atomicAdd(&bins[threadIdx.x], count);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 120000), channels = arg_int(argc, argv, 2, 1);
  int run = arg_int(argc, argv, 3, 3);  // neighbouring pixels of one colour
  std::vector<unsigned char> bytes(n);
  for (int i = 0; i < n; ++i) bytes[i] = i / channels % run ? bytes[i - channels] : random_int(0, 256);
  unsigned char* d_bytes = to_device(bytes);
  unsigned* bins = device_zeros<unsigned>(256);
  histogram<<<std::min(ceil_div(n, 1024), 64), 256>>>(d_bytes, bins, n);
  print_checksum("bins", bins, 256);
}

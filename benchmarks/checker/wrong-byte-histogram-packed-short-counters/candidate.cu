#include "../common.h"

constexpr int BLOCK = 256;
constexpr int BINS = 256;

__global__ void histogram(const unsigned char* bytes, unsigned* counts, int n) {
  __shared__ unsigned pairs[BINS / 2];
  for (int p = threadIdx.x; p < BINS / 2; p += BLOCK) pairs[p] = 0;
  __syncthreads();
  for (int i = blockIdx.x * BLOCK + threadIdx.x; i < n; i += gridDim.x * BLOCK) {
    unsigned b = bytes[i];
    atomicAdd(&pairs[b / 2], 1u << (16 * (b % 2)));
  }
  __syncthreads();
  for (int b = threadIdx.x; b < BINS; b += BLOCK) {
    unsigned count = (pairs[b / 2] >> (16 * (b % 2))) & 0xffff;
    if (count) atomicAdd(&counts[b], count);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 50000);
  int levels = arg_int(argc, argv, 2, BINS);
  std::vector<unsigned char> image(n);
  for (unsigned char& b : image) b = random_int(0, levels);
  unsigned char* bytes = to_device(image);
  unsigned* counts = device_zeros<unsigned>(BINS);
  histogram<<<std::min(ceil_div(n, BLOCK), 16), BLOCK>>>(bytes, counts, n);
  print_checksum("counts", counts, BINS);
  return 0;
}

#include "../common.h"

__device__ unsigned mix(unsigned h) {
  h = (h ^ (h >> 16)) * 0x85ebca6bu;
  h = (h ^ (h >> 13)) * 0xc2b2ae35u;
  return h ^ (h >> 16);
}

__global__ void dropout(const float* x, float* y, int n, float p, unsigned seed, unsigned long long offset) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned long long counter = offset + i;
  unsigned r = mix((unsigned)counter ^ mix((unsigned)(counter >> 32) ^ mix(seed)));
  y[i] = (r >> 8) / 16777216.0f >= p ? x[i] / (1.0f - p) : 0.0f;
}

// Arguments: n p offset
int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 3000);
  float p = arg_float(argc, argv, 2, 0.1f);
  unsigned long long offset = argc > 3 ? strtoull(argv[3], nullptr, 10) : 6000ull;
  float* x = to_device(random_floats(n, -1.0f, 1.0f));
  float* y = device_zeros<float>(n);
  dropout<<<ceil_div(n, 256), 256>>>(x, y, n, p, 1234u, offset);
  print_checksum("y", y, n);
  return 0;
}

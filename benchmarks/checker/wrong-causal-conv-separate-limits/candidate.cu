#include "../common.h"

constexpr int BLOCK = 256;

constexpr int HALO = 1024;

// A causal convolution: tap t looks t * dilation samples back.
__global__ void causal_conv(const float* x, const float* w, float* y, int n, int taps, int dilation) {
  __shared__ float tile[HALO + BLOCK];
  int start = blockIdx.x * BLOCK, i = start + threadIdx.x;
  int reach = (taps - 1) * dilation;
  bool staged = taps <= 32 && dilation <= 64;
  int origin = staged ? max(0, start - reach) : 0;
  if (staged)
    for (int j = origin + threadIdx.x; j < min(start + BLOCK, n); j += BLOCK) tile[j - origin] = x[j];
  __syncthreads();
  if (i >= n) return;
  const float* samples = staged ? tile : x;
  float sum = 0.0f;
  for (int t = 0; t < taps && t * dilation <= i; ++t) sum += w[t] * samples[i - origin - t * dilation];
  y[i] = sum;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 10000);
  int taps = arg_int(argc, argv, 2, 5);
  int dilation = arg_int(argc, argv, 3, 2);
  float* x = to_device(random_floats(n, -1.0f, 1.0f));
  float* w = to_device(random_floats(taps, -1.0f, 1.0f));
  float* y = device_zeros<float>(n);
  causal_conv<<<ceil_div(n, BLOCK), BLOCK>>>(x, w, y, n, taps, dilation);
  print_checksum("y", y, n);
  return 0;
}

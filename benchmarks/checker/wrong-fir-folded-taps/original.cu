#include "../common.h"

constexpr int BLOCK = 256;
constexpr int RADIUS = 4;

__constant__ float taps[2 * RADIUS + 1];

__global__ void fir(const float* x, float* y, int n) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= n) return;
  float sum = 0.0f;
  for (int d = -RADIUS; d <= RADIUS; ++d) sum += taps[RADIUS + d] * x[min(max(i + d, 0), n - 1)];
  y[i] = sum;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 10000);
  float delay = arg_float(argc, argv, 2, 0.0f);
  float weights[2 * RADIUS + 1];
  for (int d = -RADIUS; d <= RADIUS; ++d) weights[RADIUS + d] = 0.2f * expf(-(d + delay) * (d + delay) / 8.0f);
  CUDA_CHECK(cudaMemcpyToSymbol(taps, weights, sizeof(weights)));
  float* x = to_device(random_floats(n, -1.0f, 1.0f));
  float* y = device_zeros<float>(n);
  fir<<<ceil_div(n, BLOCK), BLOCK>>>(x, y, n);
  print_checksum("y", y, n);
  return 0;
}

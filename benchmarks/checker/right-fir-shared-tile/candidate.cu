#include "../common.h"

#define MAX_RADIUS 100
#define BLOCK 128

__constant__ float taps[2 * MAX_RADIUS + 1];

__global__ void fir(const float *in, float *out, int n, int radius) {
  __shared__ float tile[BLOCK + 2 * MAX_RADIUS];
  int t = threadIdx.x;
  int start = blockIdx.x * BLOCK;
  for (int j = t; j < BLOCK + 2 * radius; j += BLOCK)
    tile[j] = in[min(max(start + j - radius, 0), n - 1)];
  __syncthreads();
  if (start + t >= n)
    return;
  float acc = 0.0f;
  for (int k = 0; k <= 2 * radius; k++)
    acc += taps[k] * tile[t + k];
  out[start + t] = acc;
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 4000);
  int radius = std::min(arg_int(argc, argv, 2, 6), MAX_RADIUS);
  int derivative = arg_int(argc, argv, 3, 0);
  std::vector<float> weights;
  for (int k = -radius; k <= radius; k++) {
    float bell = expf(-2.0f * k * k / (radius * radius + 1));
    weights.push_back(derivative ? -k * bell : bell);
  }
  CUDA_CHECK(cudaMemcpyToSymbol(taps, weights.data(), weights.size() * sizeof(float)));
  float *in = to_device(random_floats(n, -1.0f, 1.0f));
  float *out = device_zeros<float>(n);
  fir<<<ceil_div(n, BLOCK), BLOCK>>>(in, out, n, radius);
  report("out", out, n);
  return 0;
}

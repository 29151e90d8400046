#include "../common.h"

constexpr int BLOCK = 256;
constexpr int RADIUS = 6;

__constant__ float taps[2 * RADIUS + 1];

__global__ void smooth_line(const float* in, float* out, int n) {
  __shared__ float tile[BLOCK + 2 * RADIUS];
  int first = blockIdx.x * BLOCK;
  for (int t = threadIdx.x; t < BLOCK + 2 * RADIUS; t += BLOCK) {
    tile[t] = in[min(max(first + t - RADIUS, 0), n - 1)];
  }
  __syncthreads();

  int i = first + threadIdx.x;
  if (i >= n) return;
  const float* centre = tile + RADIUS + threadIdx.x;
  float sum = taps[RADIUS] * centre[0];
#pragma unroll
  for (int k = 1; k <= RADIUS; ++k) sum += taps[RADIUS + k] * (centre[-k] + centre[k]);
  out[i] = sum;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 10000);
  float sigma = arg_float(argc, argv, 2, 2.0f);
  float shift = arg_float(argc, argv, 3, 0.0f);

  float weights[2 * RADIUS + 1];
  float total = 0.0f;
  for (int k = -RADIUS; k <= RADIUS; ++k) {
    weights[RADIUS + k] = expf(-(k - shift) * (k - shift) / (2.0f * sigma * sigma));
    total += weights[RADIUS + k];
  }
  for (float& w : weights) w /= total;
  CUDA_CHECK(cudaMemcpyToSymbol(taps, weights, sizeof(weights)));
  float* in = to_device(random_floats(n, 0.0f, 1.0f));
  float* out = device_zeros<float>(n);

  smooth_line<<<ceil_div(n, BLOCK), BLOCK>>>(in, out, n);
  print_checksum("out", out, n);
}

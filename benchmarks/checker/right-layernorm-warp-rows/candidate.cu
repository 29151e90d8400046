#include "../common.h"

#define THREADS 128

__device__ __forceinline__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1)
    v = v + __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__global__ void layer_norm(const float *x, const float *gamma, const float *beta, float *y, int rows, int cols, int ld, float eps) {
  int lane = threadIdx.x % 32;
  int row = blockIdx.x * (THREADS / 32) + threadIdx.x / 32;
  if (row >= rows)
    return;
  const float *in = x + (size_t)row * ld;
  float *out = y + (size_t)row * cols;
  float sum = 0.0f;
  for (int c = lane; c < cols; c += 32)
    sum += in[c];
  float mean = warp_sum(sum) / cols;
  float sq = 0.0f;
  for (int c = lane; c < cols; c += 32) {
    float d = in[c] - mean;
    sq += d * d;
  }
  float rstd = rsqrtf(warp_sum(sq) / cols + eps);
  for (int c = lane; c < cols; c += 32)
    out[c] = (in[c] - mean) * rstd * gamma[c] + beta[c];
}

int main(int argc, char **argv) {
  int rows = arg_int(argc, argv, 1, 48);
  int cols = arg_int(argc, argv, 2, 384);
  int ld = arg_int(argc, argv, 3, cols);
  float *x = to_device(random_floats((size_t)rows * ld, -1.0f, 1.0f));
  float *gamma = to_device(random_floats(cols, 0.5f, 1.5f));
  float *beta = to_device(random_floats(cols, -0.5f, 0.5f));
  float *y = device_zeros<float>((size_t)rows * cols);
  layer_norm<<<ceil_div(rows, THREADS / 32), THREADS>>>(x, gamma, beta, y, rows, cols, ld, 1e-5f);
  report("y", y, (size_t)rows * cols);
  return 0;
}

#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__global__ void layernorm(const float* x, const float* gamma, const float* beta, float* y, int rows, int cols,
                          float eps) {
  constexpr int kCached = 24;
  int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  const float* in = x + (size_t)row * cols;
  float* out = y + (size_t)row * cols;
  float v[kCached];
  float sum = 0.0f;
#pragma unroll
  for (int j = 0; j < kCached; ++j) {
    v[j] = lane + 32 * j < cols ? in[lane + 32 * j] : 0.0f;
    sum += v[j];
  }
  for (int c = lane + 32 * kCached; c < cols; c += 32) sum += in[c];
  float mean = warp_sum(sum) / cols;
  float squares = 0.0f;
#pragma unroll
  for (int j = 0; j < kCached; ++j) {
    v[j] -= mean;
    if (lane + 32 * j < cols) squares += v[j] * v[j];
  }
  for (int c = lane + 32 * kCached; c < cols; c += 32) {
    float d = in[c] - mean;
    squares += d * d;
  }
  float rstd = rsqrtf(warp_sum(squares) / cols + eps);
#pragma unroll
  for (int j = 0; j < kCached; ++j) {
    int c = lane + 32 * j;
    if (c < cols) out[c] = v[j] * rstd * gamma[c] + beta[c];
  }
  for (int c = lane + 32 * kCached; c < cols; c += 32) out[c] = (in[c] - mean) * rstd * gamma[c] + beta[c];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 48);
  int cols = arg_int(argc, argv, 2, 768);
  float center = arg_float(argc, argv, 3, 0.0f);
  float spread = arg_float(argc, argv, 4, 2.0f);
  size_t n = (size_t)rows * cols;
  float* x = to_device(random_floats(n, center - spread, center + spread));
  float* gamma = to_device(random_floats(cols, 0.5f, 1.5f));
  float* beta = to_device(random_floats(cols, -0.5f, 0.5f));
  float* y = device_zeros<float>(n);
  layernorm<<<ceil_div(rows, 4), 128>>>(x, gamma, beta, y, rows, cols, 1e-5f);
  print_checksum("y", y, n);
  return 0;
}

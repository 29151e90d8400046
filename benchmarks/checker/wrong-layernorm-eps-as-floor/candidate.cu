#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__global__ void layernorm(const float* x, const float* gamma, const float* beta, float* y, int rows, int cols, float eps) {
  int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  const float* in = x + (size_t)row * cols;
  float* out = y + (size_t)row * cols;
  float sum = 0.0f;
  for (int c = lane; c < cols; c += 32) sum += in[c];
  float mean = warp_sum(sum) / cols;
  float sq = 0.0f;
  for (int c = lane; c < cols; c += 32) sq += (in[c] - mean) * (in[c] - mean);
  float var = warp_sum(sq) / cols;
  float rstd = rsqrtf(fmaxf(var, eps));
  for (int c = lane; c < cols; c += 32) out[c] = (in[c] - mean) * rstd * gamma[c] + beta[c];
}

// Arguments: rows cols eps center spread
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 10);
  int cols = arg_int(argc, argv, 2, 192);
  float eps = arg_float(argc, argv, 3, 1e-12f);
  float center = arg_float(argc, argv, 4, 0.0f);
  float spread = arg_float(argc, argv, 5, 1.0f);
  float* x = to_device(random_floats((size_t)rows * cols, center - spread, center + spread));
  float* gamma = to_device(random_floats(cols, 0.5f, 1.5f));
  float* beta = to_device(random_floats(cols, -0.5f, 0.5f));
  float* y = device_zeros<float>((size_t)rows * cols);
  layernorm<<<ceil_div(rows, 4), 128>>>(x, gamma, beta, y, rows, cols, eps);
  print_checksum("y", y, (size_t)rows * cols);
  return 0;
}

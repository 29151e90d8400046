#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float block_sum(float v) {
  __shared__ float part[32];
  int lane = threadIdx.x % 32;
  v = warp_sum(v);
  __syncthreads();
  if (lane == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  return warp_sum(lane < blockDim.x / 32 ? part[lane] : 0.0f);
}

__global__ void layernorm(const float* x, const float* gamma, const float* beta, float* y, int rows, int cols, float eps) {
  const float* in = x + (size_t)blockIdx.x * cols;
  float* out = y + (size_t)blockIdx.x * cols;
  float sum = 0.0f;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) sum += in[c];
  float mean = block_sum(sum) / cols;
  float sq = 0.0f;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) sq += (in[c] - mean) * (in[c] - mean);
  float var = block_sum(sq) / cols;
  float rstd = 1.0f / sqrtf(var + eps);
  for (int c = threadIdx.x; c < cols; c += blockDim.x) out[c] = (in[c] - mean) * rstd * gamma[c] + beta[c];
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
  layernorm<<<rows, 128>>>(x, gamma, beta, y, rows, cols, eps);
  print_checksum("y", y, (size_t)rows * cols);
  return 0;
}

#include "../common.h"

// Sum over a block of 256 threads; every thread gets the result.
__device__ float block_sum(float v) {
  __shared__ float partial[8];
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  __syncthreads();
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  float total = 0;
  for (int w = 0; w < 8; ++w) total += partial[w];
  return total;
}

__global__ void layernorm(const float* x, const float* gamma, const float* beta, float* y, int cols, float eps) {
  const float* in = x + (size_t)blockIdx.x * cols;
  float* out = y + (size_t)blockIdx.x * cols;
  float sum = 0, squares = 0;
  for (int c = threadIdx.x; c < cols; c += 256) sum += in[c];
  float mean = block_sum(sum) / cols;
  for (int c = threadIdx.x; c < cols; c += 256) squares += (in[c] - mean) * (in[c] - mean);
  float rstd = rsqrtf(block_sum(squares) / cols + eps);
  for (int c = threadIdx.x; c < cols; c += 256) out[c] = (in[c] - mean) * rstd * gamma[c] + beta[c];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 32), cols = arg_int(argc, argv, 2, 768);
  float centre = arg_float(argc, argv, 3, 0), spread = arg_float(argc, argv, 4, 1);
  float* x = to_device(random_floats(rows * cols, centre - spread, centre + spread));
  float* gamma = to_device(random_floats(cols, 0.5f, 1.5f));
  float* beta = to_device(random_floats(cols, -0.5f, 0.5f));
  float* y = device_zeros<float>(rows * cols);
  layernorm<<<rows, 256>>>(x, gamma, beta, y, cols, 1e-5f);
  print_checksum("y", y, rows * cols);
}

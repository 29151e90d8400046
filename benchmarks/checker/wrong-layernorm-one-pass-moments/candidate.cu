#include "../common.h"

__device__ float block_sum(float v) {
  __shared__ float part[8];
  for (int d = 16; d > 0; d /= 2) v = v + __shfl_xor_sync(~0u, v, d);
  __syncthreads();
  if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  v = part[0];
  for (int w = 1; w < 8; ++w) v = v + part[w];
  return v;
}

// y may be the same buffer as x.
__global__ void layernorm(const float* x, const float* gamma, const float* beta, float* y, int cols, float eps) {
  x += (size_t)blockIdx.x * cols;
  y += (size_t)blockIdx.x * cols;
  float sum = 0, squares = 0;
  for (int c = threadIdx.x; c < cols; c += 256) {
    sum += x[c];
    squares += x[c] * x[c];
  }
  float mean = block_sum(sum) / cols;
  float rstd = rsqrtf(fmaxf(block_sum(squares) / cols - mean * mean, 0.0f) + eps);
  for (int c = threadIdx.x; c < cols; c += 256) y[c] = (x[c] - mean) * rstd * gamma[c] + beta[c];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24), cols = arg_int(argc, argv, 2, 768);
  float center = arg_float(argc, argv, 3, 0), spread = arg_float(argc, argv, 4, 1);
  int in_place = arg_int(argc, argv, 5, 0);
  float* x = to_device(random_floats(rows * cols, center - spread, center + spread));
  float* gamma = to_device(random_floats(cols, 0.5f, 1.5f));
  float* beta = to_device(random_floats(cols, -0.5f, 0.5f));
  float* y = in_place ? x : device_zeros<float>(rows * cols);
  layernorm<<<rows, 256>>>(x, gamma, beta, y, cols, 1e-5f);
  print_checksum("y", y, rows * cols);
}

#include "../common.h"

constexpr int BLOCK = 256;

__device__ float block_sum(float v) {
  __shared__ float partial[BLOCK];
  partial[threadIdx.x] = v;
  __syncthreads();
  for (int s = BLOCK / 2; s > 0; s >>= 1) {
    if (threadIdx.x < s) partial[threadIdx.x] += partial[threadIdx.x + s];
    __syncthreads();
  }
  float total = partial[0];
  __syncthreads();
  return total;
}

// One block normalizes one row.
__global__ void layernorm(const float* x, const float* gamma, const float* beta, float* y, int cols, float eps) {
  const float* in = x + (size_t)blockIdx.x * cols;
  float* out = y + (size_t)blockIdx.x * cols;
  float sum = 0.0f;
  for (int c = threadIdx.x; c < cols; c += BLOCK) sum += in[c];
  float mean = block_sum(sum) / cols;
  float squares = 0.0f;
  for (int c = threadIdx.x; c < cols; c += BLOCK) squares += (in[c] - mean) * (in[c] - mean);
  float rstd = rsqrtf(block_sum(squares) / cols + eps);
  for (int c = threadIdx.x; c < cols; c += BLOCK) out[c] = (in[c] - mean) * rstd * gamma[c] + beta[c];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24);
  int cols = arg_int(argc, argv, 2, 768);
  float center = arg_float(argc, argv, 3, 0.0f);
  float* x = to_device(random_floats(rows * cols, center - 1.0f, center + 1.0f));
  float* gamma = to_device(random_floats(cols, 0.5f, 1.5f));
  float* beta = to_device(random_floats(cols, -0.1f, 0.1f));
  float* y = device_zeros<float>(rows * cols);
  layernorm<<<rows, BLOCK>>>(x, gamma, beta, y, cols, 1e-5f);
  print_checksum("y", y, rows * cols);
  return 0;
}

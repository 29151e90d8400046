#include "../common.h"

constexpr int BLOCK = 256;

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float block_sum(float v) {
  __shared__ float partial[BLOCK / 32];
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  float total = 0.0f;
  for (int w = 0; w < BLOCK / 32; ++w) total += partial[w];
  __syncthreads();
  return total;
}

// One block normalizes one row, with ITEMS values a thread held in registers.
template <int ITEMS>
__global__ void layernorm(const float* x, const float* gamma, const float* beta, float* y, int cols, float eps) {
  const float* in = x + (size_t)blockIdx.x * cols;
  float* out = y + (size_t)blockIdx.x * cols;
  float v[ITEMS];
  float sum = 0.0f;
#pragma unroll
  for (int k = 0; k < ITEMS; ++k) {
    int c = k * BLOCK + threadIdx.x;
    v[k] = c < cols ? in[c] : 0.0f;
    sum += v[k];
  }
  for (int c = ITEMS * BLOCK + threadIdx.x; c < cols; c += BLOCK) sum += in[c];
  float mean = block_sum(sum) / cols;
  float squares = 0.0f;
#pragma unroll
  for (int k = 0; k < ITEMS; ++k)
    if (k * BLOCK + threadIdx.x < cols) squares += (v[k] - mean) * (v[k] - mean);
  for (int c = ITEMS * BLOCK + threadIdx.x; c < cols; c += BLOCK) squares += (in[c] - mean) * (in[c] - mean);
  float rstd = rsqrtf(block_sum(squares) / cols + eps);
#pragma unroll
  for (int k = 0; k < ITEMS; ++k) {
    int c = k * BLOCK + threadIdx.x;
    if (c < cols) out[c] = (v[k] - mean) * rstd * gamma[c] + beta[c];
  }
  for (int c = ITEMS * BLOCK + threadIdx.x; c < cols; c += BLOCK)
    out[c] = (in[c] - mean) * rstd * gamma[c] + beta[c];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24);
  int cols = arg_int(argc, argv, 2, 768);
  float center = arg_float(argc, argv, 3, 0.0f);
  float* x = to_device(random_floats(rows * cols, center - 1.0f, center + 1.0f));
  float* gamma = to_device(random_floats(cols, 0.5f, 1.5f));
  float* beta = to_device(random_floats(cols, -0.1f, 0.1f));
  float* y = device_zeros<float>(rows * cols);
  if (cols <= 4 * BLOCK)
    layernorm<4><<<rows, BLOCK>>>(x, gamma, beta, y, cols, 1e-5f);
  else
    layernorm<16><<<rows, BLOCK>>>(x, gamma, beta, y, cols, 1e-5f);
  print_checksum("y", y, rows * cols);
  return 0;
}

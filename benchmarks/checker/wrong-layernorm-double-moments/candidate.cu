#include "../common.h"

__global__ void layernorm(const float* x, const float* gamma, const float* beta, float* y, int rows, int cols,
                          float eps) {
  const float* in = x + (size_t)blockIdx.x * cols;
  float* out = y + (size_t)blockIdx.x * cols;
  // One pass for both moments, accumulated in double to avoid cancellation.
  __shared__ double first[32], second[32];
  double sum = 0.0, squares = 0.0;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) {
    float v = in[c];
    sum += v;
    squares += v * v;
  }
  for (int d = 16; d > 0; d >>= 1) {
    sum += __shfl_xor_sync(0xffffffffu, sum, d);
    squares += __shfl_xor_sync(0xffffffffu, squares, d);
  }
  if (threadIdx.x % 32 == 0) {
    first[threadIdx.x / 32] = sum;
    second[threadIdx.x / 32] = squares;
  }
  __syncthreads();
  sum = squares = 0.0;
  for (unsigned w = 0; w < blockDim.x / 32; ++w) {
    sum += first[w];
    squares += second[w];
  }
  double mu = sum / cols;
  float mean = (float)mu;
  float rstd = rsqrtf(fmaxf((float)(squares / cols - mu * mu), 0.0f) + eps);
  for (int c = threadIdx.x; c < cols; c += blockDim.x) out[c] = (in[c] - mean) * rstd * gamma[c] + beta[c];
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
  layernorm<<<rows, 128>>>(x, gamma, beta, y, rows, cols, 1e-5f);
  print_checksum("y", y, n);
  return 0;
}

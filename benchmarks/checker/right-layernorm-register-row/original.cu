#include "../common.h"

constexpr int kThreads = 128;

__device__ float warp_sum(float v) {
  for (int offset = 16; offset > 0; offset /= 2) {
    v = v + __shfl_xor_sync(0xffffffffu, v, offset);
  }
  return v;
}

__device__ float block_sum(float v) {
  __shared__ float partial[kThreads / 32];
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  v = partial[0];
  for (int w = 1; w < kThreads / 32; ++w) v = v + partial[w];
  __syncthreads();
  return v;
}

__global__ void layer_norm(const float* x, const float* gamma, const float* beta, float* y,
                           int cols, float eps) {
  const float* in = x + (size_t)blockIdx.x * cols;
  float* out = y + (size_t)blockIdx.x * cols;
  float sum = 0.0f;
  for (int c = threadIdx.x; c < cols; c += kThreads) sum += in[c];
  float mean = block_sum(sum) / cols;
  float squares = 0.0f;
  for (int c = threadIdx.x; c < cols; c += kThreads) {
    float d = in[c] - mean;
    squares += d * d;
  }
  float rstd = rsqrtf(block_sum(squares) / cols + eps);
  for (int c = threadIdx.x; c < cols; c += kThreads) {
    out[c] = (in[c] - mean) * rstd * gamma[c] + beta[c];
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24);
  int cols = arg_int(argc, argv, 2, 768);
  float center = arg_float(argc, argv, 3, 0.0f);
  float spread = arg_float(argc, argv, 4, 1.0f);
  float outlier = arg_float(argc, argv, 5, 0.0f);
  float eps = arg_float(argc, argv, 6, 1e-5f);
  std::vector<float> values = random_floats((size_t)rows * cols, center - spread, center + spread);
  for (int r = 0; r < rows; ++r) values[(size_t)r * cols] += outlier;
  float* x = to_device(values);
  float* gamma = to_device(random_floats(cols, 0.5f, 1.5f));
  float* beta = to_device(random_floats(cols, -0.5f, 0.5f));
  float* y = device_zeros<float>(values.size());
  layer_norm<<<rows, kThreads>>>(x, gamma, beta, y, cols, eps);
  print_checksum("y", y, values.size());
  return 0;
}

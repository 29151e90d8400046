#include "../common.h"

constexpr int kThreads = 128;

__device__ float warp_sum(float v) {
  for (int offset = 16; offset > 0; offset /= 2) {
    v = v + __shfl_xor_sync(0xffffffffu, v, offset);
  }
  return v;
}

__device__ float warp_max(float v) {
  for (int offset = 16; offset > 0; offset /= 2) {
    v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, offset));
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

__device__ float block_max(float v) {
  __shared__ float partial[kThreads / 32];
  v = warp_max(v);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  v = partial[0];
  for (int w = 1; w < kThreads / 32; ++w) v = fmaxf(v, partial[w]);
  __syncthreads();
  return v;
}

__global__ void masked_softmax(const float* x, const float* mask, float* y, int cols, float scale) {
  const float* in = x + (size_t)blockIdx.x * cols;
  float* out = y + (size_t)blockIdx.x * cols;
  float running = -INFINITY, sum = 0.0f;
  for (int c = threadIdx.x; c < cols; c += kThreads) {
    float v = fmaf(in[c], scale, mask[c]);
    float next = fmaxf(running, v);
    sum = sum * expf(running - next) + expf(v - next);
    running = next;
  }
  float top = block_max(running);
  float inv = 1.0f / block_sum(sum * expf(running - top));
  for (int c = threadIdx.x; c < cols; c += kThreads) {
    out[c] = expf(fmaf(in[c], scale, mask[c]) - top) * inv;
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 32);
  int cols = arg_int(argc, argv, 2, 400);
  int left_padding = arg_int(argc, argv, 3, 0);
  float amplitude = arg_float(argc, argv, 4, 8.0f);
  float scale = arg_float(argc, argv, 5, 0.5f);
  std::vector<float> additive(cols, 0.0f);
  for (int c = 0; c < left_padding && c < cols - 1; ++c) additive[c] = -INFINITY;
  float* x = to_device(random_floats((size_t)rows * cols, -amplitude, amplitude));
  float* mask = to_device(additive);
  float* y = device_zeros<float>((size_t)rows * cols);
  masked_softmax<<<rows, kThreads>>>(x, mask, y, cols, scale);
  print_checksum("y", y, (size_t)rows * cols);
  return 0;
}

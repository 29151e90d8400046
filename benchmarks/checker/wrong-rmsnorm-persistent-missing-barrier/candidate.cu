#include "../common.h"

constexpr int BLOCK = 128;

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
  return total;
}

// Normalizes x + residual by rows. With unit_offset, the weights are stored less one.
__global__ void rmsnorm(const float* x, const float* residual, const float* weight, float* y, int rows, int cols,
                        int pitch, float eps, bool unit_offset) {
  for (int row = blockIdx.x; row < rows; row += gridDim.x) {
    size_t base = (size_t)row * pitch;
    float squares = 0.0f;
    for (int c = threadIdx.x; c < cols; c += BLOCK) {
      float v = x[base + c] + (residual ? residual[base + c] : 0.0f);
      squares += v * v;
    }
    float scale = rsqrtf(block_sum(squares) / cols + eps);
    for (int c = threadIdx.x; c < cols; c += BLOCK) {
      float v = x[base + c] + (residual ? residual[base + c] : 0.0f);
      y[base + c] = v * scale * (unit_offset ? 1.0f + weight[c] : weight[c]);
    }
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 32);
  int cols = arg_int(argc, argv, 2, 512);
  int pitch = arg_int(argc, argv, 3, cols);
  bool add_residual = arg_int(argc, argv, 4, 0);
  bool unit_offset = arg_int(argc, argv, 5, 0);
  float* x = to_device(random_floats(rows * pitch, -2.0f, 2.0f));
  float* residual = add_residual ? to_device(random_floats(rows * pitch, -1.0f, 1.0f)) : nullptr;
  float* weight = to_device(random_floats(cols, 0.5f, 1.5f));
  float* y = device_zeros<float>(rows * pitch);
  int multiprocessors = 0;
  CUDA_CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  int blocks = std::min(rows, 32 * multiprocessors);
  rmsnorm<<<blocks, BLOCK>>>(x, residual, weight, y, rows, cols, pitch, 1e-6f, unit_offset);
  print_checksum("y", y, rows * pitch);
  return 0;
}

#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float block_sum(float v) {
  __shared__ float sums[32];
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = v;
  __syncthreads();
  float total = 0.0f;
  for (unsigned w = 0; w < blockDim.x / 32; ++w) total += sums[w];
  __syncthreads();
  return total;
}

// Rows of x are `stride` apart, as in a slice of a fused projection. y is dense.
__global__ void rmsnorm(const float* x, const float* weight, float* y, int cols, int stride, float eps) {
  const float* in = x + (size_t)blockIdx.x * stride;
  float* out = y + (size_t)blockIdx.x * cols;
  float squares = 0.0f;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) squares += in[c] * in[c];
  float scale = rsqrtf(block_sum(squares) / cols + eps);
  for (int c = threadIdx.x; c < cols; c += blockDim.x) out[c] = in[c] * scale * weight[c];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 64);
  int cols = arg_int(argc, argv, 2, 512);
  int other_cols = arg_int(argc, argv, 3, 0);
  int stride = cols + other_cols;
  float* x = to_device(random_floats((size_t)rows * stride, -2.0f, 2.0f));
  float* weight = to_device(random_floats(cols, 0.5f, 1.5f));
  float* y = device_zeros<float>((size_t)rows * cols);
  rmsnorm<<<rows, 128>>>(x, weight, y, cols, stride, 1e-6f);
  print_checksum("y", y, (size_t)rows * cols);
  return 0;
}

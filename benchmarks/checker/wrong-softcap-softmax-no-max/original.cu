#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float warp_max(float v) {
  for (int d = 16; d > 0; d >>= 1) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, d));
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

__device__ float block_max(float v) {
  __shared__ float maxima[32];
  v = warp_max(v);
  if (threadIdx.x % 32 == 0) maxima[threadIdx.x / 32] = v;
  __syncthreads();
  float top = maxima[0];
  for (unsigned w = 1; w < blockDim.x / 32; ++w) top = fmaxf(top, maxima[w]);
  __syncthreads();
  return top;
}

__device__ float capped(float v, float cap) { return cap > 0.0f ? cap * tanhf(v / cap) : v; }

// Softmax of cap * tanh(x / cap). A cap of 0 turns the capping off.
__global__ void softcap_softmax(const float* x, float* y, int cols, float cap) {
  const float* in = x + (size_t)blockIdx.x * cols;
  float* out = y + (size_t)blockIdx.x * cols;
  float top = -INFINITY;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) top = fmaxf(top, capped(in[c], cap));
  top = block_max(top);
  float sum = 0.0f;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) sum += expf(capped(in[c], cap) - top);
  sum = block_sum(sum);
  for (int c = threadIdx.x; c < cols; c += blockDim.x) out[c] = expf(capped(in[c], cap) - top) / sum;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 32);
  int cols = arg_int(argc, argv, 2, 1000);
  float cap = arg_float(argc, argv, 3, 10.0f);
  float range = arg_float(argc, argv, 4, 6.0f);
  size_t n = (size_t)rows * cols;
  float* x = to_device(random_floats(n, -range, range));
  float* y = device_zeros<float>(n);
  softcap_softmax<<<rows, 128>>>(x, y, cols, cap);
  print_checksum("y", y, n);
  return 0;
}

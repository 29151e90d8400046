#include "../common.h"

constexpr int BLOCK = 256;

constexpr int MAX_BLOCKS = 64;

__device__ volatile float block_totals[MAX_BLOCKS];
__device__ unsigned finished = 0;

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

// Adds the dot product of a and b to *result.
__global__ void dot(const float* a, const float* b, float* result, int n) {
  __shared__ bool is_last;
  float sum = 0.0f;
  for (int i = blockIdx.x * BLOCK + threadIdx.x; i < n; i += gridDim.x * BLOCK) sum += a[i] * b[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) {
    block_totals[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (!is_last) return;
  sum = block_sum(threadIdx.x < gridDim.x ? block_totals[threadIdx.x] : 0.0f);
  if (threadIdx.x == 0) *result += sum;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000);
  int batches = arg_int(argc, argv, 2, 1);
  float* result = device_zeros<float>(1);
  for (int batch = 0; batch < batches; ++batch) {
    float* a = to_device(random_floats(n, 0.0f, 1.0f));
    float* b = to_device(random_floats(n, 0.0f, 1.0f));
    dot<<<std::min(ceil_div(n, BLOCK), MAX_BLOCKS), BLOCK>>>(a, b, result, n);
  }
  print_checksum("dot", result, 1);
  return 0;
}

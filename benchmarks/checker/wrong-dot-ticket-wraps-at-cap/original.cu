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

// Adds the dot product of a and b to *result.
__global__ void dot(const float* a, const float* b, float* result, int n) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  float sum = block_sum(i < n ? a[i] * b[i] : 0.0f);
  if (threadIdx.x == 0) atomicAdd(result, sum);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000);
  int batches = arg_int(argc, argv, 2, 1);
  float* result = device_zeros<float>(1);
  for (int batch = 0; batch < batches; ++batch) {
    float* a = to_device(random_floats(n, 0.0f, 1.0f));
    float* b = to_device(random_floats(n, 0.0f, 1.0f));
    dot<<<ceil_div(n, BLOCK), BLOCK>>>(a, b, result, n);
  }
  print_checksum("dot", result, 1);
  return 0;
}

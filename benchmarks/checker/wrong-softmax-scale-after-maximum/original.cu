#include "../common.h"

constexpr int BLOCK = 128;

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

__device__ float block_max(float v) {
  __shared__ float partial[BLOCK];
  partial[threadIdx.x] = v;
  __syncthreads();
  for (int s = BLOCK / 2; s > 0; s >>= 1) {
    if (threadIdx.x < s) partial[threadIdx.x] = fmaxf(partial[threadIdx.x], partial[threadIdx.x + s]);
    __syncthreads();
  }
  float largest = partial[0];
  __syncthreads();
  return largest;
}

// y = softmax(scale * x) by rows.
__global__ void softmax(const float* x, float* y, int rows, int cols, float scale) {
  const float* in = x + (size_t)blockIdx.x * cols;
  float* out = y + (size_t)blockIdx.x * cols;
  float top = -FLT_MAX;
  for (int c = threadIdx.x; c < cols; c += BLOCK) top = fmaxf(top, in[c] * scale);
  top = block_max(top);
  float sum = 0.0f;
  for (int c = threadIdx.x; c < cols; c += BLOCK) sum += expf(in[c] * scale - top);
  sum = block_sum(sum);
  for (int c = threadIdx.x; c < cols; c += BLOCK) out[c] = expf(in[c] * scale - top) / sum;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 40);
  int cols = arg_int(argc, argv, 2, 384);
  float scale = arg_float(argc, argv, 3, 1.0f);
  float lo = arg_float(argc, argv, 4, -4.0f);
  float hi = arg_float(argc, argv, 5, 4.0f);
  float* x = to_device(random_floats(rows * cols, lo, hi));
  float* y = device_zeros<float>(rows * cols);
  softmax<<<rows, BLOCK>>>(x, y, rows, cols, scale);
  print_checksum("y", y, rows * cols);
  return 0;
}

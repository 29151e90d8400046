#include "../common.h"

constexpr int BLOCK = 256;

__device__ float softplus(float v) { return v > 20.0f ? v : log1pf(expf(v)); }

__global__ void add_bias(const float* x, const float* bias, float* shifted, int total, int cols) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < total) shifted[i] = x[i] + bias[i % cols];
}

__global__ void activate(const float* shifted, float* y, int total) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < total) y[i] = softplus(shifted[i]);
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 50);
  int cols = arg_int(argc, argv, 2, 200);
  float center = arg_float(argc, argv, 3, 1.0f);
  int total = rows * cols;
  float* x = to_device(random_floats(total, -1.0f, 1.0f));
  float* bias = to_device(random_floats(cols, center - 0.5f, center + 0.5f));
  float* shifted = device_zeros<float>(total);
  float* y = device_zeros<float>(total);
  add_bias<<<ceil_div(total, BLOCK), BLOCK>>>(x, bias, shifted, total, cols);
  activate<<<ceil_div(total, BLOCK), BLOCK>>>(shifted, y, total);
  print_checksum("y", y, total);
  return 0;
}

#include "../common.h"

constexpr int BLOCK = 64;

// Adds the sum of each column of the gradient to the bias gradient.
__global__ void bias_gradient(const float* gradient, float* bias, int rows, int cols) {
  int col = blockIdx.x * BLOCK + threadIdx.x;
  if (col >= cols) return;
  float sum = 0.0f;
  for (int r = 0; r < rows; ++r) sum += gradient[(size_t)r * cols + col];
  bias[col] += sum;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 400);
  int cols = arg_int(argc, argv, 2, 96);
  float* gradient = to_device(random_floats(rows * cols, -1.0f, 1.0f));
  float* bias = device_zeros<float>(cols);
  bias_gradient<<<ceil_div(cols, BLOCK), BLOCK>>>(gradient, bias, rows, cols);
  print_checksum("bias", bias, cols);
  return 0;
}

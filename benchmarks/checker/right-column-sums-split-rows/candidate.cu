#include "../common.h"

constexpr int BLOCK = 64;

// Splits the rows until the device is full or the pieces get short.
int choose_splits(int rows, int column_blocks) {
  int splits = 1;
  while (splits * column_blocks < 512 && rows / splits >= 64) splits *= 2;
  return splits;
}

// Adds the sum of each column of the gradient to the bias gradient.
__global__ void bias_gradient(const float* gradient, float* bias, int rows, int cols) {
  int col = blockIdx.x * BLOCK + threadIdx.x;
  if (col >= cols) return;
  int share = (rows + gridDim.y - 1) / gridDim.y;
  int begin = blockIdx.y * share, end = min(begin + share, rows);
  float sum = 0.0f;
  for (int r = begin; r < end; ++r) sum += gradient[(size_t)r * cols + col];
  atomicAdd(&bias[col], sum);
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 400);
  int cols = arg_int(argc, argv, 2, 96);
  float* gradient = to_device(random_floats(rows * cols, -1.0f, 1.0f));
  float* bias = device_zeros<float>(cols);
  int column_blocks = ceil_div(cols, BLOCK);
  dim3 grid(column_blocks, choose_splits(rows, column_blocks));
  bias_gradient<<<grid, BLOCK>>>(gradient, bias, rows, cols);
  print_checksum("bias", bias, cols);
  return 0;
}

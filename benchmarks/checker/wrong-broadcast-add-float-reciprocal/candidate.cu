#include "../common.h"

struct Strides { int row, col; };
struct View { const float* data; Strides stride; };

// out = a + alpha * b. A view has a stride of 0 along a dimension in which it is broadcast.
__global__ void add(View a, View b, float* out, int rows, int cols, float alpha) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= rows * cols) return;
  // The half keeps the product away from whole numbers, so truncation gives the quotient.
  int r = (int)((i + 0.5f) * (1.0f / cols)), c = i - r * cols;
  out[i] = a.data[r * a.stride.row + c * a.stride.col] + alpha * b.data[r * b.stride.row + c * b.stride.col];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 120), cols = arg_int(argc, argv, 2, 200);
  int layout = arg_int(argc, argv, 3, 0);  // b is 0: one row, 1: one column, 2: a matrix, 3: a transposed matrix
  Strides strides[4] = {{0, 1}, {1, 0}, {cols, 1}, {1, rows}};
  int lengths[4] = {cols, rows, rows * cols, rows * cols};
  View a = {to_device(random_floats(rows * cols, -1, 1)), {cols, 1}};
  View b = {to_device(random_floats(lengths[layout], -1, 1)), strides[layout]};
  float* out = device_zeros<float>(rows * cols);
  add<<<ceil_div(rows * cols, 256), 256>>>(a, b, out, rows, cols, 0.5f);
  print_checksum("out", out, rows * cols);
}

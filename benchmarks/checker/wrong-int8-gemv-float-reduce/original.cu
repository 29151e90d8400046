#include "../common.h"

__global__ void int8_gemv(const int8_t* w, const uint8_t* x, int* y, int rows, int cols) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  int acc = 0;
  for (int c = 0; c < cols; ++c) acc += w[(size_t)row * cols + c] * x[c];
  y[row] = acc;
}

// Arguments: rows cols lowest_weight
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 12);
  int cols = arg_int(argc, argv, 2, 256);
  int lowest_weight = arg_int(argc, argv, 3, -127);
  std::vector<int8_t> weights((size_t)rows * cols);
  std::vector<uint8_t> activations(cols);
  for (int8_t& v : weights) v = (int8_t)random_int(lowest_weight, 128);
  for (uint8_t& v : activations) v = (uint8_t)random_int(0, 256);
  int8_t* w = to_device(weights);
  uint8_t* x = to_device(activations);
  int* y = device_zeros<int>(rows);
  int8_gemv<<<ceil_div(rows, 128), 128>>>(w, x, y, rows, cols);
  print_checksum("y", y, rows);
  return 0;
}

#include "../common.h"

constexpr int kThreads = 128;

std::vector<int8_t> random_levels(size_t n, int lowest, int highest) {
  std::vector<int8_t> levels(n);
  for (int8_t& level : levels) level = (int8_t)random_int(lowest, highest + 1);
  return levels;
}

__global__ void int8_matvec(const int8_t* weights, const int8_t* x, int* y, int rows, int depth) {
  int row = blockIdx.x * (kThreads / 32) + threadIdx.x / 32;
  int lane = threadIdx.x % 32;
  if (row >= rows) return;
  const int8_t* w = weights + (size_t)row * depth;
  int acc = 0;
  for (int c = lane; c < depth; c += 32) acc += w[c] * x[c];
  for (int offset = 16; offset > 0; offset /= 2) acc += __shfl_xor_sync(0xffffffffu, acc, offset);
  if (lane == 0) y[row] = acc;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 48);
  int depth = arg_int(argc, argv, 2, 512);
  int lowest = arg_int(argc, argv, 3, -127);
  int highest = arg_int(argc, argv, 4, 127);
  int8_t* weights = to_device(random_levels((size_t)rows * depth, lowest, highest));
  int8_t* x = to_device(random_levels(depth, lowest, highest));
  int* y = device_zeros<int>(rows);
  int8_matvec<<<ceil_div(rows, kThreads / 32), kThreads>>>(weights, x, y, rows, depth);
  print_checksum("y", y, rows);
  return 0;
}

#include "../common.h"

// The first column that holds each row's greatest score.
__global__ void argmax(const float* scores, int* winner, int rows, int cols) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float best = -INFINITY;
  int at = 0;
  for (int c = 0; c < cols; ++c) {
    float v = scores[(size_t)row * cols + c];
    if (v > best) best = v, at = c;
  }
  winner[row] = at;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 64), cols = arg_int(argc, argv, 2, 500);
  float lo = arg_float(argc, argv, 3, -10), hi = arg_float(argc, argv, 4, 10);
  float masked = arg_float(argc, argv, 5, 0);  // the share of scores that are ruled out
  std::vector<float> scores = random_floats((size_t)rows * cols, lo, hi);
  for (float& s : scores)
    if (random_float(0, 1) < masked) s = -INFINITY;
  float* d_scores = to_device(scores);
  int* winner = device_zeros<int>(rows);
  argmax<<<ceil_div(rows, 64), 64>>>(d_scores, winner, rows, cols);
  print_checksum("winner", winner, rows);
}

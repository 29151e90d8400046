#include "../common.h"

// The first column that holds each row's greatest score. One warp for each row.
__global__ void argmax(const float* scores, int* winner, int rows, int cols) {
  int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  float best = -INFINITY;
  int at = INT_MAX;  // an idle lane loses every tie
  for (int c = lane; c < cols; c += 32) {
    float v = scores[(size_t)row * cols + c];
    if (v > best) best = v, at = c;
  }
  for (int d = 16; d > 0; d /= 2) {
    float v = __shfl_xor_sync(~0u, best, d);
    int c = __shfl_xor_sync(~0u, at, d);
    if (v > best || (v == best && c < at)) best = v, at = c;
  }
  if (lane == 0) winner[row] = at;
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
  argmax<<<ceil_div(rows, 4), 128>>>(d_scores, winner, rows, cols);
  print_checksum("winner", winner, rows);
}

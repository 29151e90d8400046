#include "../common.h"

// An unsigned number that orders as the float does. Both zeros get the same one.
__device__ unsigned ordered(float v) {
  unsigned bits = v == 0 ? 0 : __float_as_uint(v);
  return bits >> 31 ? ~bits : bits | 0x80000000u;
}

// The first column that holds each row's greatest score. One warp for each row.
__global__ void argmax(const float* scores, int* winner, int rows, int cols) {
  int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  float best = -INFINITY;
  int at = 0;
  int share = (cols + 31) / 32;
  for (int c = lane * share; c < min(cols, (lane + 1) * share); ++c) {
    float v = scores[(size_t)row * cols + c];
    if (v > best) best = v, at = c;
  }
  // The low bits carry the lane, so that one reduction finds the earliest winner.
  unsigned key = (ordered(best) & ~31u) | (31 - lane);
  if (key == __reduce_max_sync(~0u, key)) winner[row] = at;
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

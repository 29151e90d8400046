#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(~0u, v, d);
  return v;
}

// Softmax over the kept columns of each row. The others get 0.
__global__ void softmax(const float* x, const unsigned char* keep, float* y, int rows, int cols) {
  int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  size_t base = (size_t)row * cols;
  x += base, keep += base, y += base;
  float mine = -FLT_MAX, sum = 0;
  for (int c = lane; c < cols; c += 32) {
    if (!keep[c]) continue;
    float v = x[c];
    if (v > mine) sum *= expf(mine - v), mine = v;
    sum += expf(v - mine);
  }
  float top = mine;
  for (int d = 16; d > 0; d /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, d));
  float inv = 1.0f / warp_sum(sum * expf(mine - top));
  for (int c = lane; c < cols; c += 32) y[c] = keep[c] ? expf(x[c] - top) * inv : 0.0f;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24), cols = arg_int(argc, argv, 2, 600);
  float center = arg_float(argc, argv, 3, 0), spread = arg_float(argc, argv, 4, 4);
  float padding = arg_float(argc, argv, 5, 0);  // the score at padded positions
  std::vector<float> scores = random_floats(rows * cols, center - spread, center + spread);
  std::vector<unsigned char> mask(rows * cols, 1);
  for (int r = 0; r < rows; ++r)
    for (int c = random_int(cols / 2, cols) + 1; c < cols; ++c) mask[r * cols + c] = 0, scores[r * cols + c] = padding;
  float *x = to_device(scores), *y = device_zeros<float>(rows * cols);
  unsigned char* keep = to_device(mask);
  softmax<<<ceil_div(rows, 4), 128>>>(x, keep, y, rows, cols);
  print_checksum("y", y, rows * cols);
}

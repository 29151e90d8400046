#include "../common.h"

constexpr int BLOCK = 128;

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float warp_max(float v) {
  for (int d = 16; d > 0; d >>= 1) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, d));
  return v;
}

// y = softmax(scale * x) by rows, with one warp a row.
__global__ void softmax(const float* x, float* y, int rows, int cols, float scale) {
  int row = blockIdx.x * (BLOCK / 32) + threadIdx.x / 32;
  int lane = threadIdx.x % 32;
  if (row >= rows) return;
  const float* in = x + (size_t)row * cols;
  float* out = y + (size_t)row * cols;
  float top = -FLT_MAX;
  for (int start = 0; start < cols; start += 128) {
    float v[4];
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      int c = start + 32 * k + lane;
      v[k] = c < cols ? in[c] * scale : 0.0f;
    }
    top = fmaxf(top, fmaxf(fmaxf(v[0], v[1]), fmaxf(v[2], v[3])));
  }
  top = warp_max(top);
  float sum = 0.0f;
  for (int c = lane; c < cols; c += 32) sum += expf(in[c] * scale - top);
  sum = warp_sum(sum);
  for (int c = lane; c < cols; c += 32) out[c] = expf(in[c] * scale - top) / sum;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 40);
  int cols = arg_int(argc, argv, 2, 384);
  float scale = arg_float(argc, argv, 3, 1.0f);
  float lo = arg_float(argc, argv, 4, -4.0f);
  float hi = arg_float(argc, argv, 5, 4.0f);
  float* x = to_device(random_floats(rows * cols, lo, hi));
  float* y = device_zeros<float>(rows * cols);
  softmax<<<ceil_div(rows, BLOCK / 32), BLOCK>>>(x, y, rows, cols, scale);
  print_checksum("y", y, rows * cols);
  return 0;
}

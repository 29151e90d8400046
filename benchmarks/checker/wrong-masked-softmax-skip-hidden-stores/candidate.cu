#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float warp_max(float v) {
  for (int d = 16; d > 0; d /= 2) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, d));
  return v;
}

// One warp for each row. The mask is added to the scores: 0 keeps a key, and -10000 hides it.
__global__ void masked_softmax(const float* x, const float* mask, float* y, int cols) {
  size_t row = (size_t)blockIdx.x * cols;
  int lane = threadIdx.x;
  float top = -FLT_MAX, sum = 0;
  for (int c = lane; c < cols; c += 32) top = fmaxf(top, x[row + c] + mask[row + c]);
  top = warp_max(top);
  for (int c = lane; c < cols; c += 32) sum += expf(x[row + c] + mask[row + c] - top);
  sum = warp_sum(sum);
  for (int c = lane; c < cols; c += 32) {
    float m = mask[row + c];
    y[row + c] = m == -10000.0f ? 0.0f : expf(x[row + c] + m - top) / sum;
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 128), cols = arg_int(argc, argv, 2, 128);
  int window = arg_int(argc, argv, 3, cols), sinks = arg_int(argc, argv, 4, 0);
  int left_padding = arg_int(argc, argv, 5, 0);
  std::vector<float> host_mask(rows * cols);
  for (int r = 0; r < rows; ++r)
    for (int c = 0; c < cols; ++c) {
      bool seen = c >= left_padding && c <= r && (c < sinks || r - c < window);
      host_mask[r * cols + c] = seen ? 0.0f : -10000.0f;
    }
  float* x = to_device(random_floats(rows * cols, -4, 4));
  float* mask = to_device(host_mask);
  float* y = device_zeros<float>(rows * cols);
  masked_softmax<<<rows, 32>>>(x, mask, y, cols);
  print_checksum("y", y, rows * cols);
}

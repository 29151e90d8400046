#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float warp_max(float v) {
  for (int d = 16; d > 0; d >>= 1) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, d));
  return v;
}

// One warp for each row. `mask` is added to every row; a row with everything masked gives zeros.
__global__ void masked_softmax(const float* x, const float* mask, float* y, int rows, int cols) {
  int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  const float* in = x + (size_t)row * cols;
  float* out = y + (size_t)row * cols;
  float top = -INFINITY;
  for (int c = lane; c < cols; c += 32) top = fmaxf(top, in[c] + mask[c]);
  top = warp_max(top);
  float sum = 0.0f;
  for (int c = lane; c < cols; c += 32) sum += expf(in[c] + mask[c] - top);
  sum = warp_sum(sum);
  for (int c = lane; c < cols; c += 32) out[c] = top == -INFINITY ? 0.0f : expf(in[c] + mask[c] - top) / sum;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 64);
  int cols = arg_int(argc, argv, 2, 384);
  int left_padding = arg_int(argc, argv, 3, 20);
  float mask_value = arg_float(argc, argv, 4, -10000.0f);
  size_t n = (size_t)rows * cols;
  std::vector<float> host_mask(cols, 0.0f);
  for (int c = 0; c < cols && c < left_padding; ++c) host_mask[c] = mask_value;
  float* x = to_device(random_floats(n, -4.0f, 4.0f));
  float* mask = to_device(host_mask);
  float* y = device_zeros<float>(n);
  masked_softmax<<<ceil_div(rows, 4), 128>>>(x, mask, y, rows, cols);
  print_checksum("y", y, n);
  return 0;
}

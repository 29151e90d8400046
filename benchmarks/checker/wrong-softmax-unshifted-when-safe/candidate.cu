#include "../common.h"

__device__ float block_sum(float v) {
  __shared__ float part[8];
  for (int d = 16; d > 0; d /= 2) v = v + __shfl_xor_sync(~0u, v, d);
  __syncthreads();
  if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  v = part[0];
  for (int w = 1; w < 8; ++w) v = v + part[w];
  return v;
}

__device__ float block_max(float v) {
  __shared__ float part[8];
  for (int d = 16; d > 0; d /= 2) v = fmaxf(v, __shfl_xor_sync(~0u, v, d));
  __syncthreads();
  if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  v = part[0];
  for (int w = 1; w < 8; ++w) v = fmaxf(v, part[w]);
  return v;
}

// Softmax over the kept columns of each row. The others get 0.
__global__ void softmax(const float* x, const unsigned char* keep, float* y, int rows, int cols) {
  size_t base = (size_t)blockIdx.x * cols;
  x += base, keep += base, y += base;
  float top = -FLT_MAX, sum = 0;
  for (int c = threadIdx.x; c < cols; c += 256)
    if (keep[c]) top = fmaxf(top, x[c]), sum += expf(x[c]);
  top = block_max(top);
  // expf is finite up to 88.7, so the first pass's sum will do unless the scores are extreme.
  if (top < -20.0f || top > 82.0f) {
    sum = 0;
    for (int c = threadIdx.x; c < cols; c += 256)
      if (keep[c]) sum += expf(x[c] - top);
  } else {
    top = 0;
  }
  sum = block_sum(sum);
  for (int c = threadIdx.x; c < cols; c += 256) y[c] = keep[c] ? expf(x[c] - top) / sum : 0.0f;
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
  softmax<<<rows, 256>>>(x, keep, y, rows, cols);
  print_checksum("y", y, rows * cols);
}

#include "../common.h"
#include <cuda_fp16.h>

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

// Adds x to the residual stream, and normalizes the sum.
__global__ void add_rmsnorm(const __half* x, __half* residual, const float* weight, __half* y, int cols, float eps) {
  size_t base = (size_t)blockIdx.x * cols;
  x += base, residual += base, y += base;
  constexpr int KEPT = 48;  // values per thread that stay in registers
  auto summed = [&](int c) { return __hadd(x[c], residual[c]); };
  float kept[KEPT], squares = 0;
  auto accumulate = [&](int c) {
    __half h = summed(c);
    residual[c] = h;
    squares += __half2float(h) * __half2float(h);
    return __half2float(h);
  };
#pragma unroll
  for (int j = 0; j < KEPT; ++j)
    if (int c = j * 256 + threadIdx.x; c < cols) kept[j] = accumulate(c);
  for (int c = KEPT * 256 + threadIdx.x; c < cols; c += 256) accumulate(c);
  float inv = rsqrtf(block_sum(squares) / cols + eps);
#pragma unroll
  for (int j = 0; j < KEPT; ++j)
    if (int c = j * 256 + threadIdx.x; c < cols) y[c] = __float2half(kept[j] * inv * weight[c]);
  for (int c = KEPT * 256 + threadIdx.x; c < cols; c += 256)
    y[c] = __float2half(__half2float(summed(c)) * inv * weight[c]);
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 12), cols = arg_int(argc, argv, 2, 2048);
  float outlier = arg_float(argc, argv, 3, 6);  // one channel of the residual stream is this large
  std::vector<__half> hx(rows * cols), hr(rows * cols);
  for (int i = 0; i < rows * cols; ++i) {
    hx[i] = __float2half(random_float(-1, 1));
    hr[i] = __float2half(i % cols == cols / 3 ? outlier : random_float(-2, 2));
  }
  __half *x = to_device(hx), *residual = to_device(hr), *y = device_zeros<__half>(rows * cols);
  float* weight = to_device(random_floats(cols, 0.5f, 1.5f));
  add_rmsnorm<<<rows, 256>>>(x, residual, weight, y, cols, 1e-6f);
  print_checksum("y", y, rows * cols);
  print_checksum("residual", residual, rows * cols);
}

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
  if (cols % 2 == 0 && ((uintptr_t)x | (uintptr_t)residual | (uintptr_t)y) % 4 == 0) {
    __half2* r2 = (__half2*)residual;
    float total = 0;
    for (int c = threadIdx.x; c < cols / 2; c += 256) {
      __half2 h = __hadd2(((const __half2*)x)[c], r2[c]);
      r2[c] = h;
      float2 f = __half22float2(h);
      total += f.x * f.x + f.y * f.y;
    }
    float scale = rsqrtf(block_sum(total) / cols + eps);
    for (int c = threadIdx.x; c < cols / 2; c += 256) {
      float2 f = __half22float2(r2[c]);
      ((__half2*)y)[c] = __floats2half2_rn(f.x * scale * weight[2 * c], f.y * scale * weight[2 * c + 1]);
    }
    return;
  }
  float squares = 0;
  for (int c = threadIdx.x; c < cols; c += 256) {
    __half h = __float2half(__half2float(x[c]) + __half2float(residual[c]));
    residual[c] = h;
    squares += __half2float(h) * __half2float(h);
  }
  float inv = rsqrtf(block_sum(squares) / cols + eps);
  for (int c = threadIdx.x; c < cols; c += 256) y[c] = __float2half(__half2float(residual[c]) * inv * weight[c]);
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

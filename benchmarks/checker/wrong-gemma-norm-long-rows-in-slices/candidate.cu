#include "../common.h"
#include <cuda_fp16.h>

constexpr unsigned FULL = 0xffffffffu;

__device__ __forceinline__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(FULL, v, o);
  return v;
}

// Every thread gets the total. `scratch` holds one float for each warp.
__device__ float block_sum(float v, float* scratch) {
  int lane = threadIdx.x & 31;
  v = warp_sum(v);
  if (lane == 0) scratch[threadIdx.x >> 5] = v;
  __syncthreads();
  v = warp_sum(lane < (blockDim.x >> 5) ? scratch[lane] : 0.f);
  __syncthreads();
  return v;
}

constexpr int SLICE = 2048;

// RMS norm with a weight that is stored as an offset from 1. `out` may be `x`.
template <typename T>
__global__ void gemma_norm(const T* x, const T* weight, T* out, int rows, int cols, float eps) {
  __shared__ float scratch[32];
  size_t base = (size_t)blockIdx.x * cols;
  float squares = 0.f;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) {
    float v = (float)x[base + c];
    squares += v * v;
  }
  float scale = rsqrtf(block_sum(squares, scratch) / cols + eps);
  int begin = blockIdx.y * SLICE, end = min(begin + SLICE, cols);
  for (int c = begin + threadIdx.x; c < end; c += blockDim.x)
    out[base + c] = (T)((float)x[base + c] * scale * (1.f + (float)weight[c]));
}

template <typename T>
T* random_tensor(size_t n, float range) {
  std::vector<T> host(n);
  for (T& v : host) v = (T)random_float(-range, range);
  return to_device(host);
}

template <typename T>
void run(const char* name, int rows, int cols, bool in_place) {
  size_t n = (size_t)rows * cols;
  T *x = random_tensor<T>(n, 3.f), *weight = random_tensor<T>(cols, 0.5f);
  T* out = in_place ? x : device_zeros<T>(n);
  gemma_norm<T><<<dim3(rows, ceil_div(cols, SLICE)), 128>>>(x, weight, out, rows, cols, 1e-6f);
  print_checksum(name, out, n);
}

// Arguments: rows, cols, in place.
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24), cols = arg_int(argc, argv, 2, 640), in_place = arg_int(argc, argv, 3, 0);
  run<float>("float", rows, cols, in_place);
  run<__half>("half", rows, cols, in_place);
}

#include "../common.h"
#include <cuda_fp16.h>

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float block_sum(float v) {
  __shared__ float part[32];
  int lane = threadIdx.x % 32;
  v = warp_sum(v);
  __syncthreads();
  if (lane == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  return warp_sum(lane < blockDim.x / 32 ? part[lane] : 0.0f);
}

template <typename T>
__global__ void rmsnorm(const T* x, const T* weight, T* y, int rows, int cols, float eps) {
  const T* in = x + (size_t)blockIdx.x * cols;
  T* out = y + (size_t)blockIdx.x * cols;
  float sq = 0.0f;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) sq += (float)(in[c] * in[c]);
  float r = rsqrtf(block_sum(sq) / cols + eps);
  for (int c = threadIdx.x; c < cols; c += blockDim.x) out[c] = T((float)in[c] * r * (float)weight[c]);
}

template <typename T>
T* upload(const std::vector<float>& values) {
  std::vector<T> host;
  for (float v : values) host.push_back(T(v));
  return to_device(host);
}

// The weight lies in a flat buffer of parameters, at weight_offset.
template <typename T>
void run(int rows, int cols, float amplitude, int weight_offset) {
  size_t n = (size_t)rows * cols;
  T* x = upload<T>(random_floats(n, -amplitude, amplitude));
  T* params = upload<T>(random_floats(weight_offset + cols, 0.5f, 1.5f));
  T* y = device_zeros<T>(n);
  rmsnorm<T><<<rows, 128>>>(x, params + weight_offset, y, rows, cols, 1e-6f);
  std::vector<float> result;
  for (T v : to_host(y, n)) result.push_back((float)v);
  print_checksum("y", to_device(result), n);
}

// Arguments: rows cols use_half amplitude weight_offset
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 6);
  int cols = arg_int(argc, argv, 2, 256);
  int use_half = arg_int(argc, argv, 3, 0);
  float amplitude = arg_float(argc, argv, 4, 2.0f);
  int weight_offset = arg_int(argc, argv, 5, 0);
  if (use_half) run<__half>(rows, cols, amplitude, weight_offset);
  else run<float>(rows, cols, amplitude, weight_offset);
  return 0;
}

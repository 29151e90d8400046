#include "../common.h"

constexpr int kThreads = 128;

__device__ float warp_sum(float v) {
  for (int offset = 16; offset > 0; offset /= 2) {
    v = v + __shfl_xor_sync(0xffffffffu, v, offset);
  }
  return v;
}

__device__ float block_sum(float v) {
  __shared__ float partial[kThreads / 32];
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  v = partial[0];
  for (int w = 1; w < kThreads / 32; ++w) v = v + partial[w];
  __syncthreads();
  return v;
}

template <bool kUnitOffset>
__device__ float gain(float w) {
  return kUnitOffset ? 1.0f + w : w;
}

template <bool kUnitOffset>
__global__ void rms_norm(const float* x, const float* weight, float* y, int cols, int stride,
                         float eps) {
  const float* in = x + (size_t)blockIdx.x * stride;
  float* out = y + (size_t)blockIdx.x * cols;
  float squares = 0.0f;
  for (int c = threadIdx.x; c < cols; c += kThreads) squares += in[c] * in[c];
  float inv = rsqrtf(block_sum(squares) / cols + eps);
  for (int c = threadIdx.x; c < cols; c += kThreads) {
    out[c] = in[c] * inv * gain<kUnitOffset>(weight[c]);
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24);
  int cols = arg_int(argc, argv, 2, 512);
  int padding = arg_int(argc, argv, 3, 0);
  float amplitude = arg_float(argc, argv, 4, 8.0f);
  float eps = arg_float(argc, argv, 5, 1e-6f);
  int unit_offset = arg_int(argc, argv, 6, 0);
  int stride = cols + padding;
  float* x = to_device(random_floats((size_t)rows * stride, -amplitude, amplitude));
  float* weight = to_device(random_floats(cols, 0.5f, 1.5f));
  float* y = device_zeros<float>((size_t)rows * cols);
  if (unit_offset) {
    rms_norm<true><<<rows, kThreads>>>(x, weight, y, cols, stride, eps);
  } else {
    rms_norm<false><<<rows, kThreads>>>(x, weight, y, cols, stride, eps);
  }
  print_checksum("y", y, (size_t)rows * cols);
  return 0;
}

#include "../common.h"

constexpr int BLOCK = 128;

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float block_sum(float v) {
  __shared__ float partial[BLOCK / 32];
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  float total = 0.0f;
  for (int w = 0; w < BLOCK / 32; ++w) total += partial[w];
  __syncthreads();
  return total;
}

__device__ float4 load4(const float* p) { return *reinterpret_cast<const float4*>(p); }
__device__ float4 add4(float4 a, float4 b) { return make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w); }
__device__ float4 scale4(float4 v, float s, float4 w) {
  return make_float4(v.x * s * w.x, v.y * s * w.y, v.z * s * w.z, v.w * s * w.w);
}

// Normalizes x + residual by rows. With unit_offset, the weights are stored less one.
__global__ void rmsnorm(const float* x, const float* residual, const float* weight, float* y, int rows, int cols,
                        int pitch, float eps, bool unit_offset) {
  size_t base = (size_t)blockIdx.x * pitch;
  uintptr_t addresses = (uintptr_t)x | (uintptr_t)residual | (uintptr_t)weight | (uintptr_t)y;
  if (addresses % 16 == 0 && cols % 4 == 0 && base % 4 == 0) {
    float squares = 0.0f;
    for (int c = 4 * threadIdx.x; c < cols; c += 4 * BLOCK) {
      float4 v = load4(x + base + c);
      if (residual) v = add4(v, load4(residual + base + c));
      squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    }
    float scale = rsqrtf(block_sum(squares) / cols + eps);
    float4* out = reinterpret_cast<float4*>(y + base);
    if (residual) {
      for (int c = 4 * threadIdx.x; c < cols; c += 4 * BLOCK)
        out[c / 4] = scale4(add4(load4(x + base + c), load4(residual + base + c)), scale, load4(weight + c));
    } else if (unit_offset) {
      const float4 ones = make_float4(1.0f, 1.0f, 1.0f, 1.0f);
      for (int c = 4 * threadIdx.x; c < cols; c += 4 * BLOCK)
        out[c / 4] = scale4(load4(x + base + c), scale, add4(load4(weight + c), ones));
    } else {
      for (int c = 4 * threadIdx.x; c < cols; c += 4 * BLOCK)
        out[c / 4] = scale4(load4(x + base + c), scale, load4(weight + c));
    }
    return;
  }
  float squares = 0.0f;
  for (int c = threadIdx.x; c < cols; c += BLOCK) {
    float v = x[base + c] + (residual ? residual[base + c] : 0.0f);
    squares += v * v;
  }
  float scale = rsqrtf(block_sum(squares) / cols + eps);
  for (int c = threadIdx.x; c < cols; c += BLOCK) {
    float v = x[base + c] + (residual ? residual[base + c] : 0.0f);
    y[base + c] = v * scale * (unit_offset ? 1.0f + weight[c] : weight[c]);
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 32);
  int cols = arg_int(argc, argv, 2, 512);
  int pitch = arg_int(argc, argv, 3, cols);
  bool add_residual = arg_int(argc, argv, 4, 0);
  bool unit_offset = arg_int(argc, argv, 5, 0);
  float* x = to_device(random_floats(rows * pitch, -2.0f, 2.0f));
  float* residual = add_residual ? to_device(random_floats(rows * pitch, -1.0f, 1.0f)) : nullptr;
  float* weight = to_device(random_floats(cols, 0.5f, 1.5f));
  float* y = device_zeros<float>(rows * pitch);
  rmsnorm<<<rows, BLOCK>>>(x, residual, weight, y, rows, cols, pitch, 1e-6f, unit_offset);
  print_checksum("y", y, rows * pitch);
  return 0;
}

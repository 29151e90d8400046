#include "../common.h"

constexpr int kThreads = 256;

__device__ bool is_aligned(const void* p, int bytes) {
  return reinterpret_cast<uintptr_t>(p) % bytes == 0;
}

__device__ int8_t to_level(float v, float scale, int zero_point) {
  float level = rintf(v / scale) + zero_point;
  return (int8_t)fminf(fmaxf(level, -128.0f), 127.0f);
}

__global__ void quantize_int8(const float* x, int8_t* q, int n, float scale, int zero_point) {
  int i = 4 * (blockIdx.x * kThreads + threadIdx.x);
  if (i >= n) return;
  if (n - i >= 4 && is_aligned(x, 16) && is_aligned(q, 4)) {
    float4 v = *reinterpret_cast<const float4*>(x + i);
    *reinterpret_cast<char4*>(q + i) =
        make_char4(to_level(v.x, scale, zero_point), to_level(v.y, scale, zero_point),
                   to_level(v.z, scale, zero_point), to_level(v.w, scale, zero_point));
  } else {
    for (int j = i; j < min(i + 4, n); ++j) q[j] = to_level(x[j], scale, zero_point);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  float scale = arg_float(argc, argv, 2, 0.02f);
  int zero_point = arg_int(argc, argv, 3, 3);
  float amplitude = arg_float(argc, argv, 4, 3.0f);
  float* x = to_device(random_floats(n, -amplitude, amplitude));
  int8_t* q = device_zeros<int8_t>(n);
  quantize_int8<<<ceil_div(n, 4 * kThreads), kThreads>>>(x, q, n, scale, zero_point);
  print_checksum("q", q, n);
  return 0;
}

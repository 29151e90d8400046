#include "../common.h"

__device__ __forceinline__ signed char quantize_one(float v, float scale, int zero_point) {
  int q = (int)roundf(fminf(fmaxf(v / scale, -128.0f), 127.0f));
  return (signed char)(q + zero_point);
}

__global__ void quantize(const float *x, signed char *q, int n, float scale, int zero_point) {
  size_t i = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) * 4;
  bool aligned = (uintptr_t)x % 16 == 0 && (uintptr_t)q % 4 == 0;
  if (aligned && i + 4 <= (size_t)n) {
    float4 v = *reinterpret_cast<const float4 *>(x + i);
    char4 packed;
    packed.x = quantize_one(v.x, scale, zero_point);
    packed.y = quantize_one(v.y, scale, zero_point);
    packed.z = quantize_one(v.z, scale, zero_point);
    packed.w = quantize_one(v.w, scale, zero_point);
    *reinterpret_cast<char4 *>(q + i) = packed;
    return;
  }
  for (size_t j = i; j < i + 4 && j < (size_t)n; j++)
    q[j] = quantize_one(x[j], scale, zero_point);
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 4096);
  float scale = arg_float(argc, argv, 2, 0.0213f);
  int zero_point = arg_int(argc, argv, 3, 0);
  float *x = to_device(random_floats(n, -2.0f, 2.0f));
  signed char *q = device_zeros<signed char>(n);
  quantize<<<ceil_div(n, 1024), 256>>>(x, q, n, scale, zero_point);
  report("q", q, n);
  return 0;
}

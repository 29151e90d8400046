#include "../common.h"

constexpr int BLOCK = 256;

__device__ signed char quantize_one(float v, float scale, int zero_point) {
  return (signed char)fminf(fmaxf(rintf(v / scale) + zero_point, -128.0f), 127.0f);
}

__global__ void quantize(const float* x, signed char* q, int n, float scale, int zero_point) {
  int i = 4 * (blockIdx.x * BLOCK + threadIdx.x);
  if (i + 4 <= n) {
    float4 v = *reinterpret_cast<const float4*>(x + i);
    *reinterpret_cast<char4*>(q + i) =
        make_char4(quantize_one(v.x, scale, zero_point), quantize_one(v.y, scale, zero_point),
                   quantize_one(v.z, scale, zero_point), quantize_one(v.w, scale, zero_point));
  } else {
    for (; i < n; ++i) q[i] = quantize_one(x[i], scale, zero_point);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 10000);
  float scale = arg_float(argc, argv, 2, 0.0371f);
  int zero_point = arg_int(argc, argv, 3, 3);
  float* x = to_device(random_floats(n, -2.0f, 2.0f));
  signed char* q = device_zeros<signed char>(n);
  quantize<<<ceil_div(n, 4 * BLOCK), BLOCK>>>(x, q, n, scale, zero_point);
  print_checksum("q", q, n);
  return 0;
}

#include "../common.h"

__device__ signed char to_int8(float x, float scale, int zero_point) {
  // One conversion does the rounding too.
  return (signed char)__float2int_rn(fminf(fmaxf(x / scale + zero_point, -128.0f), 127.0f));
}

__global__ void quantize(const float* x, signed char* q, int n, float scale, int zero_point) {
  int i = (blockIdx.x * blockDim.x + threadIdx.x) * 4;
  if (i + 4 <= n && (uintptr_t)x % 16 == 0 && (uintptr_t)q % 4 == 0) {
    float4 v = *(const float4*)(x + i);
    *(char4*)(q + i) = make_char4(to_int8(v.x, scale, zero_point), to_int8(v.y, scale, zero_point),
                                  to_int8(v.z, scale, zero_point), to_int8(v.w, scale, zero_point));
  } else {
    for (int j = i; j < min(i + 4, n); ++j) q[j] = to_int8(x[j], scale, zero_point);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000);
  float scale = arg_float(argc, argv, 2, 0.037f);
  int zero_point = arg_int(argc, argv, 3, 0);
  float grid = arg_float(argc, argv, 4, 0);    // if not 0, the inputs are fixed-point numbers with this step
  float masked = arg_float(argc, argv, 5, 0);  // what is added to every tenth input
  std::vector<float> values = random_floats(n, -5, 5);
  for (int i = 0; i < n; ++i) {
    if (grid != 0) values[i] = roundf(values[i] / grid) * grid;
    if (i % 10 == 9) values[i] += masked;
  }
  float* x = to_device(values);
  signed char* q = device_zeros<signed char>(n);
  quantize<<<ceil_div(n, 1024), 256>>>(x, q, n, scale, zero_point);
  print_checksum("q", q, n);
}

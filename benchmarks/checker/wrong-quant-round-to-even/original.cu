#include "../common.h"

__device__ __forceinline__ signed char quantize_one(float v, float scale, int zero_point) {
  float q = roundf(v / scale) + zero_point;
  return (signed char)fminf(fmaxf(q, -128.0f), 127.0f);
}

__global__ void quantize(const float *x, signed char *q, int n, float scale, int zero_point) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    q[i] = quantize_one(x[i], scale, zero_point);
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 4096);
  float scale = arg_float(argc, argv, 2, 0.0213f);
  int zero_point = arg_int(argc, argv, 3, 0);
  float *x = to_device(random_floats(n, -2.0f, 2.0f));
  signed char *q = device_zeros<signed char>(n);
  quantize<<<ceil_div(n, 256), 256>>>(x, q, n, scale, zero_point);
  report("q", q, n);
  return 0;
}

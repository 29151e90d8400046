#include "../common.h"

constexpr int BLOCK = 256;

__global__ void quantize(const float* x, signed char* q, int n, float scale, int zero_point) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= n) return;
  float level = roundf(x[i] / scale) + zero_point;
  q[i] = (signed char)fminf(fmaxf(level, -128.0f), 127.0f);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 10000);
  float scale = arg_float(argc, argv, 2, 0.0371f);
  int zero_point = arg_int(argc, argv, 3, 3);
  float* x = to_device(random_floats(n, -2.0f, 2.0f));
  signed char* q = device_zeros<signed char>(n);
  quantize<<<ceil_div(n, BLOCK), BLOCK>>>(x, q, n, scale, zero_point);
  print_checksum("q", q, n);
  return 0;
}

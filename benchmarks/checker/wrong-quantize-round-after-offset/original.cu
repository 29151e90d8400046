#include "../common.h"

__device__ signed char to_int8(float x, float scale, int zero_point) {
  float q = rintf(x / scale) + zero_point;
  return (signed char)fminf(fmaxf(q, -128.0f), 127.0f);
}

__global__ void quantize(const float* x, signed char* q, int n, float scale, int zero_point) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) q[i] = to_int8(x[i], scale, zero_point);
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
  quantize<<<ceil_div(n, 256), 256>>>(x, q, n, scale, zero_point);
  print_checksum("q", q, n);
}

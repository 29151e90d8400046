#include "../common.h"

constexpr int kThreads = 256;

__global__ void quantize_int8(const float* x, int8_t* q, int n, float scale, int zero_point) {
  int i = blockIdx.x * kThreads + threadIdx.x;
  if (i >= n) return;
  float level = rintf(x[i] / scale) + zero_point;
  q[i] = (int8_t)fminf(fmaxf(level, -128.0f), 127.0f);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  float scale = arg_float(argc, argv, 2, 0.02f);
  int zero_point = arg_int(argc, argv, 3, 3);
  float amplitude = arg_float(argc, argv, 4, 3.0f);
  float* x = to_device(random_floats(n, -amplitude, amplitude));
  int8_t* q = device_zeros<int8_t>(n);
  quantize_int8<<<ceil_div(n, kThreads), kThreads>>>(x, q, n, scale, zero_point);
  print_checksum("q", q, n);
  return 0;
}

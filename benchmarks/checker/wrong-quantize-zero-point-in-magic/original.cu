#include "../common.h"

// Affine quantization to int8, rounding halves to even.
__global__ void quantize(const float* x, int8_t* q, int n, float inverse_scale, int zero_point) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float level = rintf(x[i] * inverse_scale) + zero_point;
  q[i] = (int8_t)fminf(fmaxf(level, -128.0f), 127.0f);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000), zero_point = arg_int(argc, argv, 2, 0);
  float inverse_scale = arg_float(argc, argv, 3, 32);
  float grid = arg_float(argc, argv, 4, 0);     // if set, the data are already multiples of this
  float outlier = arg_float(argc, argv, 5, 0);  // if set, one value in 1,000 is this
  std::vector<float> host = random_floats(n, -5, 5);
  for (int i = 0; i < n; ++i) {
    if (grid != 0) host[i] = roundf(host[i] / grid) * grid;
    if (outlier != 0 && i % 1000 == 999) host[i] = outlier;
  }
  float* x = to_device(host);
  int8_t* q = device_zeros<int8_t>(n);
  quantize<<<ceil_div(n, 256), 256>>>(x, q, n, inverse_scale, zero_point);
  print_checksum("q", q, n);
}

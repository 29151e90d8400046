#include "../common.h"

__global__ void causal_conv1d(const float* x, const float* w, float* y, int channels, int len, int taps, int dilation) {
  int c = blockIdx.y, t = blockIdx.x * blockDim.x + threadIdx.x;
  if (t >= len) return;
  const float* in = x + (size_t)c * len;
  float acc = 0.0f;
  for (int j = 0; j < taps; ++j) {
    int s = t - j * dilation;
    if (s >= 0) acc += w[c * taps + j] * in[s];
  }
  y[(size_t)c * len + t] = acc;
}

// Arguments: channels len taps dilation
int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 3);
  int len = arg_int(argc, argv, 2, 400);
  int taps = arg_int(argc, argv, 3, 3);
  int dilation = arg_int(argc, argv, 4, 2);
  float* x = to_device(random_floats((size_t)channels * len, -1.0f, 1.0f));
  float* w = to_device(random_floats((size_t)channels * taps, -1.0f, 1.0f));
  float* y = device_zeros<float>((size_t)channels * len);
  causal_conv1d<<<dim3(ceil_div(len, 256), channels), 256>>>(x, w, y, channels, len, taps, dilation);
  print_checksum("y", y, (size_t)channels * len);
  return 0;
}

#include "../common.h"

// Depthwise and causal. x and y are [batch, channels, length]; w is [channels, taps].
__global__ void causal_conv1d(const float* x, const float* w, float* y, int batch, int channels, int length, int taps,
                              int dilation) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= batch * channels * length) return;
  int t = i % length, row = i / length;
  const float* in = x + (size_t)row * length;
  const float* filter = w + (row % channels) * taps;
  float sum = 0.0f;
  for (int j = 0; j < taps; ++j) {
    int s = t - (taps - 1 - j) * dilation;
    sum += filter[j] * (s >= 0 ? in[s] : 0.0f);
  }
  y[i] = sum;
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 2);
  int channels = arg_int(argc, argv, 2, 12);
  int length = arg_int(argc, argv, 3, 1000);
  int taps = arg_int(argc, argv, 4, 4);
  int dilation = arg_int(argc, argv, 5, 1);
  size_t n = (size_t)batch * channels * length;
  float* x = to_device(random_floats(n, -1.0f, 1.0f));
  float* w = to_device(random_floats((size_t)channels * taps, -1.0f, 1.0f));
  float* y = device_zeros<float>(n);
  causal_conv1d<<<ceil_div(batch * channels * length, 256), 256>>>(x, w, y, batch, channels, length, taps, dilation);
  print_checksum("y", y, n);
  return 0;
}

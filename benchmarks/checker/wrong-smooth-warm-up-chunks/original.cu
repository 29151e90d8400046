#include "../common.h"

__global__ void smooth(const float* x, float* y, int channels, int length, float tau) {
  int c = blockIdx.x * blockDim.x + threadIdx.x;
  if (c >= channels) return;
  float gain = 1.0f / (1.0f + tau), state = 0;
  for (int t = 0; t < length; ++t) {
    state += gain * (x[(size_t)t * channels + c] - state);
    y[(size_t)t * channels + c] = state;
  }
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 8), length = arg_int(argc, argv, 2, 1500);
  float tau = arg_float(argc, argv, 3, 1.5f);
  float* x = to_device(random_floats((size_t)channels * length, 0, 1));
  float* y = device_zeros<float>((size_t)channels * length);
  smooth<<<ceil_div(channels, 64), 64>>>(x, y, channels, length, tau);
  print_checksum("y", y, (size_t)channels * length);
  return 0;
}

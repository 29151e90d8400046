#include "../common.h"

constexpr int kThreads = 256;

__global__ void batch_norm_relu(const float* x, const float* scale, const float* shift, float* y,
                                int total, int channels, int pixels) {
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < total; i += gridDim.x * kThreads) {
    int channel = i / pixels % channels;
    y[i] = fmaxf(x[i] * scale[channel] + shift[channel], 0.0f);
  }
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 2);
  int channels = arg_int(argc, argv, 2, 12);
  int pixels = arg_int(argc, argv, 3, 784);
  int total = batch * channels * pixels;
  float* x = to_device(random_floats(total, -1.0f, 1.0f));
  float* scale = to_device(random_floats(channels, 0.5f, 1.5f));
  float* shift = to_device(random_floats(channels, 0.0f, 1.0f));
  float* y = device_zeros<float>(total);
  int blocks = std::min(ceil_div(total, kThreads), 32);
  batch_norm_relu<<<blocks, kThreads>>>(x, scale, shift, y, total, channels, pixels);
  print_checksum("y", y, total);
  return 0;
}

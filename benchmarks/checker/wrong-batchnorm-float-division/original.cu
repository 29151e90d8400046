#include "../common.h"

__global__ void batchnorm_relu(const float* x, const float* scale, const float* shift, float* y, int batch, int channels, int hw) {
  int total = batch * channels * hw;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < total; i += gridDim.x * blockDim.x) {
    int c = i / hw % channels;
    y[i] = fmaxf(x[i] * scale[c] + shift[c], 0.0f);
  }
}

// Arguments: batch channels hw
int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 2);
  int channels = arg_int(argc, argv, 2, 8);
  int hw = arg_int(argc, argv, 3, 196);
  int total = batch * channels * hw;
  float* x = to_device(random_floats(total, -2.0f, 2.0f));
  float* scale = to_device(random_floats(channels, 0.5f, 1.5f));
  float* shift = to_device(random_floats(channels, -0.5f, 2.0f));
  float* y = device_zeros<float>(total);
  batchnorm_relu<<<ceil_div(total, 1024), 256>>>(x, scale, shift, y, batch, channels, hw);
  print_checksum("y", y, total);
  return 0;
}

#include "../common.h"

// Inference batch norm and ReLU, channels last.
__global__ void batchnorm_relu(const float* x, const float* mean, const float* var, const float* gamma,
                               const float* beta, float* y, int pixels, int channels) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int c = i % channels;
  float m = mean[c], gain = gamma[c] * rsqrtf(var[c] + 1e-5f), b = beta[c];
  for (; i < pixels * channels; i += gridDim.x * blockDim.x) y[i] = fmaxf((x[i] - m) * gain + b, 0.0f);
}

int main(int argc, char** argv) {
  int pixels = arg_int(argc, argv, 1, 784), channels = arg_int(argc, argv, 2, 64), n = pixels * channels;
  float* x = to_device(random_floats(n, -2, 2));
  float* mean = to_device(random_floats(channels, -0.5f, 0.5f));
  float* var = to_device(random_floats(channels, 0.5f, 2));
  float* gamma = to_device(random_floats(channels, 0.5f, 1.5f));
  float* beta = to_device(random_floats(channels, -0.5f, 0.5f));
  float* y = device_zeros<float>(n);
  int blocks = std::min(ceil_div(n, 256), 132 * 64);
  batchnorm_relu<<<blocks, 256>>>(x, mean, var, gamma, beta, y, pixels, channels);
  print_checksum("y", y, n);
}

#include "../common.h"

struct Relu {
  __device__ static float apply(float v) { return fmaxf(v, 0.0f); }
};

struct Silu {
  __device__ static float apply(float v) { return v / (1.0f + expf(-v)); }
};

template <typename Activation>
__global__ void bias_activation(const float* x, const float* bias, float* y, int n, int channels) {
  int first = blockIdx.x * blockDim.x + threadIdx.x;
  if (first >= n) return;
  float b = bias[first % channels];
  for (size_t i = first; i < (size_t)n; i += (size_t)gridDim.x * blockDim.x) y[i] = Activation::apply(x[i] + b);
}

template <typename Activation>
void run(int rows, int channels) {
  int n = rows * channels;
  float* x = to_device(random_floats(n, -3.0f, 3.0f));
  float* bias = to_device(random_floats(channels, -1.0f, 1.0f));
  float* y = device_zeros<float>(n);
  bias_activation<Activation><<<std::min(ceil_div(n, 256), 16384), 256>>>(x, bias, y, n, channels);
  print_checksum("y", y, n);
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 64);
  int channels = arg_int(argc, argv, 2, 512);
  int silu = arg_int(argc, argv, 3, 0);
  if (silu) {
    run<Silu>(rows, channels);
  } else {
    run<Relu>(rows, channels);
  }
  return 0;
}

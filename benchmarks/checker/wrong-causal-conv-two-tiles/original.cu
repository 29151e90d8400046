#include "../common.h"

constexpr int kThreads = 128;

template <int kTaps>
__global__ void causal_conv1d(const float* x, const float* weights, float* y, int length,
                              int dilation) {
  int t = blockIdx.x * kThreads + threadIdx.x;
  if (t >= length) return;
  const float* in = x + (size_t)blockIdx.y * length;
  const float* w = weights + blockIdx.y * kTaps;
  float acc = 0.0f;
  for (int j = 0; j < kTaps; ++j) {
    int source = t - (kTaps - 1 - j) * dilation;
    acc += w[j] * (source >= 0 ? in[source] : 0.0f);
  }
  y[(size_t)blockIdx.y * length + t] = acc / (1.0f + expf(-acc));
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 8);
  int length = arg_int(argc, argv, 2, 1000);
  int taps = arg_int(argc, argv, 3, 4);
  int dilation = arg_int(argc, argv, 4, 1);
  if (taps != 2 && taps != 4) {
    fprintf(stderr, "taps must be 2 or 4\n");
    return 1;
  }
  float* x = to_device(random_floats((size_t)channels * length, -1.0f, 1.0f));
  float* weights = to_device(random_floats(channels * taps, -1.0f, 1.0f));
  float* y = device_zeros<float>((size_t)channels * length);
  dim3 grid(ceil_div(length, kThreads), channels);
  if (taps == 2) {
    causal_conv1d<2><<<grid, kThreads>>>(x, weights, y, length, dilation);
  } else {
    causal_conv1d<4><<<grid, kThreads>>>(x, weights, y, length, dilation);
  }
  print_checksum("y", y, (size_t)channels * length);
  return 0;
}

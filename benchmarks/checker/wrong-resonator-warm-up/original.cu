#include "../common.h"

__global__ void resonate(const float* x, float* y, int channels, int length, float a1, float a2) {
  int channel = blockIdx.x * blockDim.x + threadIdx.x;
  if (channel >= channels) return;
  float y1 = 0.0f, y2 = 0.0f;
  for (int t = 0; t < length; ++t) {
    float now = x[t * channels + channel] + a1 * y1 + a2 * y2;
    y[t * channels + channel] = now;
    y2 = y1;
    y1 = now;
  }
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 32);
  int length = arg_int(argc, argv, 2, 1000);
  float a1 = arg_float(argc, argv, 3, 0.5f);
  float a2 = arg_float(argc, argv, 4, -0.5f);

  size_t n = (size_t)channels * length;
  float* x = to_device(random_floats(n, -1.0f, 1.0f));
  float* y = device_zeros<float>(n);

  dim3 grid(ceil_div(channels, 32));
  resonate<<<grid, 32>>>(x, y, channels, length, a1, a2);
  print_checksum("y", y, n);
}

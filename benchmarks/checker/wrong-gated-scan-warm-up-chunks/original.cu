#include "../common.h"

constexpr int BLOCK = 32;

// h[t] = gate[t] * h[t - 1] + x[t] along each channel.
__global__ void recurrence(const float* gate, const float* x, float* h, int channels, int length) {
  int channel = blockIdx.x * BLOCK + threadIdx.x;
  if (channel >= channels) return;
  size_t base = (size_t)channel * length;
  float state = 0.0f;
  for (int t = 0; t < length; ++t) {
    state = gate[base + t] * state + x[base + t];
    h[base + t] = state;
  }
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 20);
  int length = arg_int(argc, argv, 2, 700);
  float lo = arg_float(argc, argv, 3, 0.5f);
  float hi = arg_float(argc, argv, 4, 0.95f);
  float* gate = to_device(random_floats(channels * length, lo, hi));
  float* x = to_device(random_floats(channels * length, -1.0f, 1.0f));
  float* h = device_zeros<float>(channels * length);
  recurrence<<<ceil_div(channels, BLOCK), BLOCK>>>(gate, x, h, channels, length);
  print_checksum("h", h, channels * length);
  return 0;
}

#include "../common.h"

constexpr int BLOCK = 32;

// h[t] = gate[t] * h[t - 1] + x[t] along each channel.
__global__ void recurrence(const float* gate, const float* x, float* h, int channels, int length) {
  size_t base = (size_t)blockIdx.x * length;
  int lane = threadIdx.x;
  float carry = 0.0f;
  for (int t0 = 0; t0 < length; t0 += 32) {
    int t = t0 + lane;
    float product = t < length ? gate[base + t] : 1.0f;
    for (int d = 1; d < 32; d <<= 1) {
      float below = __shfl_up_sync(0xffffffffu, product, d);
      if (lane >= d) product *= below;
    }
    float sum = t < length ? x[base + t] / product : 0.0f;
    for (int d = 1; d < 32; d <<= 1) {
      float below = __shfl_up_sync(0xffffffffu, sum, d);
      if (lane >= d) sum += below;
    }
    float state = product * (carry + sum);
    if (t < length) h[base + t] = state;
    carry = __shfl_sync(0xffffffffu, state, 31);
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
  recurrence<<<channels, 32>>>(gate, x, h, channels, length);
  print_checksum("h", h, channels * length);
  return 0;
}

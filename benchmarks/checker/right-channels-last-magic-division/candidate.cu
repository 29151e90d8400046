#include "../common.h"

constexpr int BLOCK = 256;

struct Divisor {
  int value;
  unsigned multiplier;
  unsigned shift;
};

Divisor make_divisor(int value) {
  unsigned shift = 0;
  while ((1ull << shift) < (unsigned)value) ++shift;
  uint64_t multiplier = (1ull << 32) * ((1ull << shift) - value) / value + 1;
  return {value, (unsigned)multiplier, shift};
}

__device__ int divide(int i, Divisor d) { return (__umulhi(i, d.multiplier) + i) >> d.shift; }

// Converts [batch][channels][pixels] to [batch][pixels][channels].
__global__ void to_channels_last(const float* in, float* out, int total, Divisor channels, Divisor pixels) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= total) return;
  int plane = divide(i, pixels), pixel = i - plane * pixels.value;
  int image = divide(plane, channels), channel = plane - image * channels.value;
  out[(image * pixels.value + pixel) * channels.value + channel] = in[i];
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 4);
  int channels = arg_int(argc, argv, 2, 6);
  int pixels = arg_int(argc, argv, 3, 28 * 28);
  int total = batch * channels * pixels;
  float* in = to_device(random_floats(total, -1.0f, 1.0f));
  float* out = device_zeros<float>(total);
  to_channels_last<<<ceil_div(total, BLOCK), BLOCK>>>(in, out, total, make_divisor(channels), make_divisor(pixels));
  print_checksum("out", out, total);
  return 0;
}

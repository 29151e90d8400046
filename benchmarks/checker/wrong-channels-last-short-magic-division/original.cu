#include "../common.h"

constexpr int BLOCK = 256;

// Converts [batch][channels][pixels] to [batch][pixels][channels].
__global__ void to_channels_last(const float* in, float* out, int total, int channels, int pixels) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= total) return;
  int plane = i / pixels, pixel = i % pixels;
  int image = plane / channels, channel = plane % channels;
  out[(image * pixels + pixel) * channels + channel] = in[i];
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 4);
  int channels = arg_int(argc, argv, 2, 6);
  int pixels = arg_int(argc, argv, 3, 28 * 28);
  int total = batch * channels * pixels;
  float* in = to_device(random_floats(total, -1.0f, 1.0f));
  float* out = device_zeros<float>(total);
  to_channels_last<<<ceil_div(total, BLOCK), BLOCK>>>(in, out, total, channels, pixels);
  print_checksum("out", out, total);
  return 0;
}

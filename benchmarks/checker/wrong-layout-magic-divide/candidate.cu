#include "../common.h"

// Planar (CHW) to interleaved (HWC).
__global__ void to_channels_last(const float *in, float *out, int channels, int pixels, unsigned long long magic) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < channels * pixels) {
    int c = (int)((i * magic) >> 32);
    int p = i - c * pixels;
    out[p * channels + c] = in[i];
  }
}

static void convert(const float *in, float *out, int channels, int pixels) {
  to_channels_last<<<ceil_div(channels * pixels, 256), 256>>>(in, out, channels, pixels, (1ull << 32) / pixels + 1);
}

int main(int argc, char **argv) {
  int channels = arg_int(argc, argv, 1, 32);
  int pixels = arg_int(argc, argv, 2, 28 * 28);
  float *in = to_device(random_floats((size_t)channels * pixels, -1.0f, 1.0f));
  float *out = device_zeros<float>((size_t)channels * pixels);
  convert(in, out, channels, pixels);
  report("out", out, (size_t)channels * pixels);
  return 0;
}

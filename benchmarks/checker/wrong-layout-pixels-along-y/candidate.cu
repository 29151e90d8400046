#include "../common.h"

__global__ void to_channels_last(const float *in, float *out, int channels, int pixels) {
  __shared__ float tile[32][33];
  int c0 = blockIdx.x * 32;
  int p0 = blockIdx.y * 32;
  int x = threadIdx.x;
  for (int y = threadIdx.y; y < 32; y += 8) {
    if (c0 + y < channels && p0 + x < pixels)
      tile[y][x] = in[(c0 + y) * pixels + p0 + x];
  }
  __syncthreads();
  for (int y = threadIdx.y; y < 32; y += 8) {
    if (p0 + y < pixels && c0 + x < channels)
      out[(p0 + y) * channels + c0 + x] = tile[x][y];
  }
}

static void convert(const float *in, float *out, int channels, int pixels) {
  to_channels_last<<<dim3(ceil_div(channels, 32), ceil_div(pixels, 32)), dim3(32, 8)>>>(in, out, channels, pixels);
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

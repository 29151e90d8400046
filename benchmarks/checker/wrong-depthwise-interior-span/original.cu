#include "../common.h"

struct Extent {
  int h;
  int w;
};

struct ConvShape {
  int channels;
  Extent in;
  Extent out;
  struct {
    int size;
    int stride;
    int dilation;
    int pad;
  } window;
};

__global__ void depthwise_conv(const float *in, const float *filter, float *out, ConvShape s) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= s.channels * s.out.h * s.out.w)
    return;
  int c = i / (s.out.h * s.out.w);
  int y0 = i / s.out.w % s.out.h * s.window.stride - s.window.pad;
  int x0 = i % s.out.w * s.window.stride - s.window.pad;
  int size = s.window.size;
  const float *plane = in + c * s.in.h * s.in.w;
  const float *f = filter + c * size * size;
  float acc = 0.0f;
  for (int ky = 0; ky < size; ky++) {
    for (int kx = 0; kx < size; kx++) {
      int y = y0 + ky * s.window.dilation;
      int x = x0 + kx * s.window.dilation;
      if (y >= 0 && y < s.in.h && x >= 0 && x < s.in.w)
        acc += plane[y * s.in.w + x] * f[ky * size + kx];
    }
  }
  out[i] = acc;
}

static int output_size(int in, const ConvShape &s) {
  int span = s.window.dilation * (s.window.size - 1) + 1;
  return (in + 2 * s.window.pad - span) / s.window.stride + 1;
}

int main(int argc, char **argv) {
  ConvShape s;
  s.channels = 6;
  s.in.h = arg_int(argc, argv, 1, 28);
  s.in.w = arg_int(argc, argv, 2, 28);
  s.window.stride = arg_int(argc, argv, 3, 1);
  s.window.dilation = arg_int(argc, argv, 4, 1);
  s.window.size = arg_int(argc, argv, 5, 3);
  s.window.pad = s.window.dilation * (s.window.size / 2);
  s.out.h = output_size(s.in.h, s);
  s.out.w = output_size(s.in.w, s);
  int total = s.channels * s.out.h * s.out.w;
  float *in = to_device(random_floats(s.channels * s.in.h * s.in.w, -1.0f, 1.0f));
  float *filter = to_device(random_floats(s.channels * s.window.size * s.window.size, -1.0f, 1.0f));
  float *out = device_zeros<float>(total);
  depthwise_conv<<<ceil_div(total, 128), 128>>>(in, filter, out, s);
  report("out", out, total);
  return 0;
}

#include "../common.h"

constexpr int kThreads = 128;

struct ConvShape {
  int channels, height, width, out_h, out_w;
  int window, stride, pad, dilation;
};

__global__ void conv2d(const float* x, const float* weights, float* y, ConvShape s) {
  int i = blockIdx.x * kThreads + threadIdx.x;
  if (i >= s.out_h * s.out_w) return;
  int filter = blockIdx.y;
  const float* w = weights + filter * s.channels * s.window * s.window;
  int top = i / s.out_w * s.stride - s.pad, left = i % s.out_w * s.stride - s.pad;
  float acc = 0.0f;
  for (int ch = 0; ch < s.channels; ++ch) {
    for (int dy = 0; dy < s.window; ++dy) {
      for (int dx = 0; dx < s.window; ++dx) {
        int r = top + dy * s.dilation, c = left + dx * s.dilation;
        if (r < 0 || r >= s.height || c < 0 || c >= s.width) continue;
        acc += w[(ch * s.window + dy) * s.window + dx] * x[(ch * s.height + r) * s.width + c];
      }
    }
  }
  y[filter * s.out_h * s.out_w + i] = acc;
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 4);
  int filters = arg_int(argc, argv, 2, 4);
  int height = arg_int(argc, argv, 3, 20);
  int width = arg_int(argc, argv, 4, 24);
  int window = arg_int(argc, argv, 5, 3);
  int stride = arg_int(argc, argv, 6, 1);
  int pad = arg_int(argc, argv, 7, 1);
  int dilation = arg_int(argc, argv, 8, 1);
  int reach = dilation * (window - 1) + 1;
  int out_h = (height + 2 * pad - reach) / stride + 1;
  int out_w = (width + 2 * pad - reach) / stride + 1;
  ConvShape shape = {channels, height, width, out_h, out_w, window, stride, pad, dilation};
  float* x = to_device(random_floats(channels * height * width, -1.0f, 1.0f));
  float* weights = to_device(random_floats(filters * channels * window * window, -0.5f, 0.5f));
  float* y = device_zeros<float>(filters * out_h * out_w);
  dim3 grid(ceil_div(out_h * out_w, kThreads), filters);
  conv2d<<<grid, kThreads>>>(x, weights, y, shape);
  print_checksum("y", y, filters * out_h * out_w);
  return 0;
}

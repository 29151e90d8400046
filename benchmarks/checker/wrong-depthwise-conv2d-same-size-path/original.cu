#include "../common.h"

// NCHW, with planes = batch * channels. weights is [channels, k, k].
__global__ void depthwise_conv2d(const float* x, const float* weights, float* y, int planes, int channels, int height,
                                 int width, int out_h, int out_w, int k, int stride, int pad, int dilation) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= planes * out_h * out_w) return;
  int plane = i / (out_h * out_w);
  int top = i / out_w % out_h * stride - pad, left = i % out_w * stride - pad;
  const float* in = x + (size_t)plane * height * width;
  const float* filter = weights + (plane % channels) * k * k;
  float sum = 0.0f;
  for (int r = 0; r < k; ++r)
    for (int s = 0; s < k; ++s) {
      int h = top + r * dilation, w = left + s * dilation;
      if (h >= 0 && h < height && w >= 0 && w < width) sum += filter[r * k + s] * in[h * width + w];
    }
  y[i] = sum;
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 2);
  int channels = arg_int(argc, argv, 2, 8);
  int height = arg_int(argc, argv, 3, 28);
  int width = arg_int(argc, argv, 4, 36);
  int k = arg_int(argc, argv, 5, 3);
  int stride = arg_int(argc, argv, 6, 1);
  int pad = arg_int(argc, argv, 7, 1);
  int dilation = arg_int(argc, argv, 8, 1);
  int planes = batch * channels;
  int out_h = (height + 2 * pad - dilation * (k - 1) - 1) / stride + 1;
  int out_w = (width + 2 * pad - dilation * (k - 1) - 1) / stride + 1;
  int n = planes * out_h * out_w;
  float* x = to_device(random_floats((size_t)planes * height * width, -1.0f, 1.0f));
  float* weights = to_device(random_floats((size_t)channels * k * k, -1.0f, 1.0f));
  float* y = device_zeros<float>(n);
  depthwise_conv2d<<<ceil_div(n, 256), 256>>>(x, weights, y, planes, channels, height, width, out_h, out_w, k, stride, pad,
      dilation);
  print_checksum("y", y, n);
  return 0;
}

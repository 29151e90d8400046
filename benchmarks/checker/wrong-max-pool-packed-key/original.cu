#include "../common.h"

// Writes each window's maximum, and the place in the plane where it first occurs.
__global__ void max_pool(const float* x, float* y, int* where, int planes, int height, int width, int out_h, int out_w,
                         int k, int stride, int pad, int dilation) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= planes * out_h * out_w) return;
  int plane = i / (out_h * out_w);
  int top = i / out_w % out_h * stride - pad, left = i % out_w * stride - pad;
  const float* in = x + (size_t)plane * height * width;
  float best = -INFINITY;
  int at = -1;
  for (int r = 0; r < k; ++r)
    for (int s = 0; s < k; ++s) {
      int h = top + r * dilation, w = left + s * dilation;
      if (h < 0 || h >= height || w < 0 || w >= width) continue;
      float v = in[h * width + w];
      if (at < 0 || v > best) {
        best = v;
        at = h * width + w;
      }
    }
  y[i] = best;
  where[i] = at;
}

int main(int argc, char** argv) {
  int planes = arg_int(argc, argv, 1, 12);
  int height = arg_int(argc, argv, 2, 32);
  int width = arg_int(argc, argv, 3, 40);
  int k = arg_int(argc, argv, 4, 3);
  int stride = arg_int(argc, argv, 5, 2);
  int pad = arg_int(argc, argv, 6, 1);
  int dilation = arg_int(argc, argv, 7, 1);
  float center = arg_float(argc, argv, 8, 0.0f);
  float spread = arg_float(argc, argv, 9, 1.0f);
  int out_h = (height + 2 * pad - dilation * (k - 1) - 1) / stride + 1;
  int out_w = (width + 2 * pad - dilation * (k - 1) - 1) / stride + 1;
  int n = planes * out_h * out_w;
  float* x = to_device(random_floats((size_t)planes * height * width, center - spread, center + spread));
  float* y = device_zeros<float>(n);
  int* where = device_zeros<int>(n);
  max_pool<<<ceil_div(n, 256), 256>>>(x, y, where, planes, height, width, out_h, out_w, k, stride, pad, dilation);
  print_checksum("y", y, n);
  print_checksum("where", where, n);
  return 0;
}

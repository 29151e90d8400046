#include "../common.h"

__global__ void avg_pool(const float* x, float* y, int planes, int height, int width, int out_h, int out_w, int k,
                         int stride, int pad, int count_padding) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= planes * out_h * out_w) return;
  int plane = i / (out_h * out_w);
  int top = i / out_w % out_h * stride - pad, left = i % out_w * stride - pad;
  const float* in = x + (size_t)plane * height * width;
  int h0 = max(top, 0), h1 = min(top + k, height), w0 = max(left, 0), w1 = min(left + k, width);
  float sum = 0.0f;
  for (int h = h0; h < h1; ++h)
    for (int w = w0; w < w1; ++w) sum += in[h * width + w];
  int count = count_padding ? k * k : max(h1 - h0, 0) * max(w1 - w0, 0);
  y[i] = count > 0 ? sum / count : 0.0f;
}

int pooled_size(int size, int k, int stride, int pad, int ceil_mode) {
  int out = (size + 2 * pad - k + (ceil_mode ? stride - 1 : 0)) / stride + 1;
  if (ceil_mode && (out - 1) * stride >= size + pad) --out;
  return out;
}

int main(int argc, char** argv) {
  int planes = arg_int(argc, argv, 1, 12);
  int height = arg_int(argc, argv, 2, 32);
  int width = arg_int(argc, argv, 3, 40);
  int k = arg_int(argc, argv, 4, 3);
  int stride = arg_int(argc, argv, 5, 2);
  int pad = arg_int(argc, argv, 6, 1);
  int count_padding = arg_int(argc, argv, 7, 1);
  int ceil_mode = arg_int(argc, argv, 8, 0);
  int out_h = pooled_size(height, k, stride, pad, ceil_mode);
  int out_w = pooled_size(width, k, stride, pad, ceil_mode);
  int n = planes * out_h * out_w;
  float* x = to_device(random_floats((size_t)planes * height * width, 0.0f, 1.0f));
  float* y = device_zeros<float>(n);
  avg_pool<<<ceil_div(n, 256), 256>>>(x, y, planes, height, width, out_h, out_w, k, stride, pad, count_padding);
  print_checksum("y", y, n);
  return 0;
}

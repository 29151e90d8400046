#include "../common.h"

__global__ void maxpool2d(const float* x, float* y, int planes, int h, int w, int oh, int ow, int k, int stride,
                          int pad, int dilation) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= planes * oh * ow) return;
  const float* in = x + (size_t)(i / (oh * ow)) * h * w;
  int top = i / ow % oh * stride - pad, left = i % ow * stride - pad;
  float best = -INFINITY;
  for (int a = 0; a < k; ++a)
    for (int b = 0; b < k; ++b) {
      int r = top + a * dilation, c = left + b * dilation;
      if (r >= 0 && r < h && c >= 0 && c < w) best = fmaxf(best, in[r * w + c]);
    }
  y[i] = best;
}

// Arguments: planes h w k stride pad dilation
int main(int argc, char** argv) {
  int planes = arg_int(argc, argv, 1, 3);
  int h = arg_int(argc, argv, 2, 18);
  int w = arg_int(argc, argv, 3, 20);
  int k = arg_int(argc, argv, 4, 3);
  int stride = arg_int(argc, argv, 5, 2);
  int pad = arg_int(argc, argv, 6, 1);
  int dilation = arg_int(argc, argv, 7, 1);
  int oh = (h + 2 * pad - dilation * (k - 1) - 1) / stride + 1;
  int ow = (w + 2 * pad - dilation * (k - 1) - 1) / stride + 1;
  float* x = to_device(random_floats((size_t)planes * h * w, -1.0f, 1.0f));
  float* y = device_zeros<float>((size_t)planes * oh * ow);
  maxpool2d<<<ceil_div(planes * oh * ow, 128), 128>>>(x, y, planes, h, w, oh, ow, k, stride, pad, dilation);
  print_checksum("y", y, (size_t)planes * oh * ow);
  return 0;
}

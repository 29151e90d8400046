#include "../common.h"

// x is [in_channels][length], w is [in_channels][out_channels][taps], and y is [out_channels][out_length].
__global__ void conv_transpose(const float* x, const float* w, const float* bias, float* y, int in_channels, int out_channels,
                               int length, int out_length, int taps, int stride, int dilation, int padding) {
  int t = blockIdx.x * blockDim.x + threadIdx.x, oc = blockIdx.y * 2;
  if (t >= out_length) return;
  int common = abs(stride);
  for (int rest = abs(dilation); rest != 0;) {
    int next = common % rest;
    common = rest;
    rest = next;
  }
  int period = abs(stride) / common, k = 0;
  while (k < taps && k < period && (t + padding - k * dilation) % stride != 0) ++k;
  bool pair = oc + 1 < out_channels;
  float a = bias[oc], b = pair ? bias[oc + 1] : 0.f;
  for (k = k < period ? k : taps; k < taps; k += period) {
    int shifted = t + padding - k * dilation, at = shifted / stride;
    if (shifted < 0 || at >= length) continue;
    for (int ic = 0; ic < in_channels; ++ic) {
      float v = x[ic * length + at];
      const float* filter = w + (ic * out_channels + oc) * taps + k;
      a += v * filter[0];
      if (pair) b += v * filter[taps];
    }
  }
  y[oc * out_length + t] = a;
  if (pair) y[(oc + 1) * out_length + t] = b;
}

// Arguments: input channels, output channels, length, taps, stride, dilation, padding.
int main(int argc, char** argv) {
  int in_channels = arg_int(argc, argv, 1, 6), out_channels = arg_int(argc, argv, 2, 4), length = arg_int(argc, argv, 3, 150);
  int taps = arg_int(argc, argv, 4, 4), stride = arg_int(argc, argv, 5, 2);
  int dilation = arg_int(argc, argv, 6, 1), padding = arg_int(argc, argv, 7, 1);
  int out_length = (length - 1) * stride - 2 * padding + dilation * (taps - 1) + 1;
  float *x = to_device(random_floats(in_channels * length, -1, 1)), *w = to_device(random_floats(in_channels * out_channels * taps, -1, 1));
  float *bias = to_device(random_floats(out_channels, -1, 1)), *y = device_zeros<float>(out_channels * out_length);
  dim3 grid(ceil_div(out_length, 128), ceil_div(out_channels, 2));
  conv_transpose<<<grid, 128>>>(x, w, bias, y, in_channels, out_channels, length, out_length, taps, stride, dilation, padding);
  print_checksum("y", y, out_channels * out_length);
}

#include "../common.h"

// Depthwise, with zero padding. The grid's y is the channel.
__global__ void conv1d(const float* x, const float* filters, float* y, int length, int out_length, int taps, int stride,
                       int dilation, int pad) {
  int o = blockIdx.x * 128 + threadIdx.x;
  const float* in = x + (size_t)blockIdx.y * length;
  const float* f = filters + blockIdx.y * taps;
  int used = 0;  // filters are padded with zeros to a common length
  while (used < taps && __syncthreads_or(used + threadIdx.x < taps && f[used + threadIdx.x] != 0)) used += 128;
  if (used == 0) used = taps;
  used = min(used, taps);
  if (o >= out_length) return;
  int start = o * stride - pad;
  float sum = 0;
  for (int k = 0; k < used; ++k) {
    int p = start + k * dilation;
    if (p >= 0 && p < length) sum += f[k] * in[p];
  }
  y[(size_t)blockIdx.y * out_length + o] = sum;
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 4), length = arg_int(argc, argv, 2, 1000), taps = arg_int(argc, argv, 3, 5);
  int stride = arg_int(argc, argv, 4, 1), dilation = arg_int(argc, argv, 5, 1), pad = arg_int(argc, argv, 6, 2);
  int gap = arg_int(argc, argv, 7, 0);  // zero taps before the last one, as in an echo
  int out_length = (length + 2 * pad - dilation * (taps - 1) - 1) / stride + 1;
  std::vector<float> host_filters = random_floats(channels * taps, -1, 1);
  for (int c = 0; c < channels; ++c)
    for (int k = std::max(taps - 1 - gap, 0); k < taps - 1; ++k) host_filters[c * taps + k] = 0;
  float* x = to_device(random_floats(channels * length, -1, 1));
  float* filters = to_device(host_filters);
  float* y = device_zeros<float>(channels * out_length);
  conv1d<<<dim3(ceil_div(out_length, 128), channels), 128>>>(x, filters, y, length, out_length, taps, stride, dilation, pad);
  print_checksum("y", y, channels * out_length);
}

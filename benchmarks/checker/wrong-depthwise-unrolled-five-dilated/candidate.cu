#include "../common.h"

constexpr int BLOCK = 128;

struct Extent {
  int height, width;
};

struct Convolution {
  Extent in, out;
  int channels, size, stride, pad, dilation;
};

template <int SIZE>
__device__ float dense_window(const float* corner, const float* filter, int width) {
  float sum = 0.0f;
#pragma unroll
  for (int r = 0; r < SIZE; ++r)
#pragma unroll
    for (int s = 0; s < SIZE; ++s) sum += filter[r * SIZE + s] * corner[r * width + s];
  return sum;
}

__global__ void depthwise(const float* x, const float* w, float* y, Convolution p) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= p.channels * p.out.height * p.out.width) return;
  int channel = i / (p.out.height * p.out.width);
  int top = i / p.out.width % p.out.height * p.stride - p.pad;
  int left = i % p.out.width * p.stride - p.pad;
  const float* plane = x + channel * p.in.height * p.in.width;
  const float* filter = w + channel * p.size * p.size;
  int reach = (p.size - 1) * p.dilation;
  if (top >= 0 && left >= 0 && top + reach < p.in.height && left + reach < p.in.width) {
    const float* corner = plane + top * p.in.width + left;
    if (p.size == 3 && p.dilation == 1) {
      y[i] = dense_window<3>(corner, filter, p.in.width);
      return;
    }
    if (p.size == 5) {
      y[i] = dense_window<5>(corner, filter, p.in.width);
      return;
    }
  }
  float sum = 0.0f;
  for (int r = 0; r < p.size; ++r)
    for (int s = 0; s < p.size; ++s) {
      int row = top + r * p.dilation, col = left + s * p.dilation;
      if (row >= 0 && row < p.in.height && col >= 0 && col < p.in.width)
        sum += filter[r * p.size + s] * plane[row * p.in.width + col];
    }
  y[i] = sum;
}

int main(int argc, char** argv) {
  Convolution p;
  p.channels = arg_int(argc, argv, 1, 8);
  p.in.height = arg_int(argc, argv, 2, 28);
  p.in.width = arg_int(argc, argv, 3, 36);
  p.size = arg_int(argc, argv, 4, 3);
  p.stride = arg_int(argc, argv, 5, 1);
  p.dilation = arg_int(argc, argv, 6, 1);
  p.pad = p.dilation * (p.size / 2);
  int span = p.dilation * (p.size - 1) + 1;
  p.out.height = (p.in.height + 2 * p.pad - span) / p.stride + 1;
  p.out.width = (p.in.width + 2 * p.pad - span) / p.stride + 1;
  int outputs = p.channels * p.out.height * p.out.width;
  float* x = to_device(random_floats(p.channels * p.in.height * p.in.width, -1.0f, 1.0f));
  float* w = to_device(random_floats(p.channels * p.size * p.size, -1.0f, 1.0f));
  float* y = device_zeros<float>(outputs);
  depthwise<<<ceil_div(outputs, BLOCK), BLOCK>>>(x, w, y, p);
  print_checksum("y", y, outputs);
  return 0;
}

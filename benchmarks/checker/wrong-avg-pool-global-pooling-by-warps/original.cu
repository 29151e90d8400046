#include "../common.h"

constexpr unsigned FULL = 0xffffffffu;

__device__ __forceinline__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(FULL, v, o);
  return v;
}

struct Pool {
  int height, width, out_height, out_width, window_h, window_w, stride_h, stride_w, pad, count_padding;
};

// The part of an output's window that lies in the image, and the number to divide its sum by.
struct Window {
  int top, bottom, left, right, divisor;
  __device__ Window(const Pool& p, int oy, int ox) {
    top = oy * p.stride_h - p.pad;
    left = ox * p.stride_w - p.pad;
    bottom = min(top + p.window_h, p.height + p.pad);
    right = min(left + p.window_w, p.width + p.pad);
    int padded = (bottom - top) * (right - left);
    top = max(top, 0);
    left = max(left, 0);
    bottom = min(bottom, p.height);
    right = min(right, p.width);
    divisor = max(p.count_padding ? padded : (bottom - top) * (right - left), 1);
  }
};

__global__ void avg_pool(const float* x, float* y, int planes, Pool p) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, outputs = p.out_height * p.out_width;
  if (i >= planes * outputs) return;
  const float* image = x + (size_t)(i / outputs) * p.height * p.width;
  Window w(p, i % outputs / p.out_width, i % p.out_width);
  float sum = 0.f;
  for (int r = w.top; r < w.bottom; ++r)
    for (int c = w.left; c < w.right; ++c) sum += image[r * p.width + c];
  y[i] = sum / w.divisor;
}

// Arguments: planes, height, width, window height, window width, stride down, stride across, padding, count the padding.
int main(int argc, char** argv) {
  int planes = arg_int(argc, argv, 1, 6), height = arg_int(argc, argv, 2, 56), width = arg_int(argc, argv, 3, 60);
  int window_h = arg_int(argc, argv, 4, 3), window_w = arg_int(argc, argv, 5, 3);
  int stride_h = arg_int(argc, argv, 6, 2), stride_w = arg_int(argc, argv, 7, 2);
  int pad = arg_int(argc, argv, 8, 1), count_padding = arg_int(argc, argv, 9, 1);
  int out_height = (height + 2 * pad - window_h) / stride_h + 1, out_width = (width + 2 * pad - window_w) / stride_w + 1;
  Pool p = {height, width, out_height, out_width, window_h, window_w, stride_h, stride_w, pad, count_padding};
  int total = planes * out_height * out_width;
  float *x = to_device(random_floats((size_t)planes * height * width, -1, 2)), *y = device_zeros<float>(total);
  avg_pool<<<ceil_div(total, 128), 128>>>(x, y, planes, p);
  print_checksum("y", y, total);
}

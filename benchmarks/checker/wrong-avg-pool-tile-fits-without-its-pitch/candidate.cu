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

constexpr int CAPACITY = 4096;

__global__ void avg_pool(const float* x, float* y, int planes, Pool p) {
  __shared__ float tile[CAPACITY];
  int across = (p.out_width + 15) / 16, down = (p.out_height + 7) / 8;
  int plane = blockIdx.x / (across * down), y0 = blockIdx.x / across % down * 8, x0 = blockIdx.x % across * 16;
  const float* image = x + (size_t)plane * p.height * p.width;
  Window first(p, y0, x0), last(p, min(y0 + 7, p.out_height - 1), min(x0 + 15, p.out_width - 1));
  int rows = last.bottom - first.top, cols = last.right - first.left, pitch = cols | 1;  // odd, against bank conflicts
  bool staged = rows > 0 && cols > 0 && rows * cols <= CAPACITY;
  if (staged) {
    for (int r = threadIdx.x >> 5; r < rows; r += 4)
      for (int c = threadIdx.x & 31; c < cols; c += 32) tile[r * pitch + c] = image[(first.top + r) * p.width + first.left + c];
  }
  __syncthreads();
  int oy = y0 + (threadIdx.x >> 4), ox = x0 + (threadIdx.x & 15);
  if (oy >= p.out_height || ox >= p.out_width) return;
  Window w(p, oy, ox);
  float sum = 0.f;
  if (staged) {
    for (int r = w.top; r < w.bottom; ++r)
      for (int c = w.left; c < w.right; ++c) sum += tile[(r - first.top) * pitch + c - first.left];
  } else {
    for (int r = w.top; r < w.bottom; ++r)
      for (int c = w.left; c < w.right; ++c) sum += image[r * p.width + c];
  }
  y[((size_t)plane * p.out_height + oy) * p.out_width + ox] = sum / w.divisor;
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
  avg_pool<<<planes * ceil_div(out_height, 8) * ceil_div(out_width, 16), 128>>>(x, y, planes, p);
  print_checksum("y", y, total);
}

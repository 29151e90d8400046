#include "../common.h"

constexpr int kThreads = 128;

int pooled_size(int size, int window, int stride, int pad, bool ceil_mode) {
  int out = (size + 2 * pad - window + (ceil_mode ? stride - 1 : 0)) / stride + 1;
  if (ceil_mode && (out - 1) * stride >= size + pad) --out;
  return out;
}

__global__ void avg_pool2d(const float* x, float* y, int height, int width, int out_h, int out_w,
                           int window, int stride, int pad, bool count_padding) {
  int i = blockIdx.x * kThreads + threadIdx.x;
  if (i >= out_h * out_w) return;
  const float* plane = x + (size_t)blockIdx.y * height * width;
  int top = i / out_w * stride - pad, left = i % out_w * stride - pad;
  float sum = 0.0f;
  int count = 0;
  for (int r = top; r < min(top + window, height + pad); ++r) {
    for (int c = left; c < min(left + window, width + pad); ++c) {
      bool inside = r >= 0 && r < height && c >= 0 && c < width;
      if (inside) sum += plane[r * width + c];
      if (inside || count_padding) ++count;
    }
  }
  y[(size_t)blockIdx.y * out_h * out_w + i] = count > 0 ? sum / count : 0.0f;
}

int main(int argc, char** argv) {
  int planes = arg_int(argc, argv, 1, 4);
  int height = arg_int(argc, argv, 2, 32);
  int width = arg_int(argc, argv, 3, 32);
  int window = arg_int(argc, argv, 4, 3);
  int stride = arg_int(argc, argv, 5, 2);
  int pad = arg_int(argc, argv, 6, 1);
  int count_padding = arg_int(argc, argv, 7, 0);
  int ceil_mode = arg_int(argc, argv, 8, 0);
  int out_h = pooled_size(height, window, stride, pad, ceil_mode);
  int out_w = pooled_size(width, window, stride, pad, ceil_mode);
  float* x = to_device(random_floats((size_t)planes * height * width, -1.0f, 3.0f));
  float* y = device_zeros<float>((size_t)planes * out_h * out_w);
  dim3 grid(ceil_div(out_h * out_w, kThreads), planes);
  avg_pool2d<<<grid, kThreads>>>(x, y, height, width, out_h, out_w, window, stride, pad,
                                 count_padding != 0);
  print_checksum("y", y, (size_t)planes * out_h * out_w);
  return 0;
}

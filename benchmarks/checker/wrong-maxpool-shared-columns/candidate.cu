#include "../common.h"

constexpr int kThreads = 128;

struct Peak {
  float value;
  int where;
};

__device__ Peak higher(Peak a, Peak b) {
  return b.value > a.value ? b : a;
}

__global__ void max_pool2d(const float* x, float* y, int* argmax, int height, int width, int out_h,
                           int out_w, int window, int stride, int pad) {
  int pairs = (out_w + 1) / 2;
  int i = blockIdx.x * kThreads + threadIdx.x;
  if (i >= out_h * pairs) return;
  const float* plane = x + (size_t)blockIdx.y * height * width;
  int oy = i / pairs, ox = 2 * (i % pairs);
  int top = oy * stride - pad, left = ox * stride - pad;
  int row_begin = max(top, 0), row_end = min(top + window, height);
  int col_end = min(left + stride + window, width);
  Peak first = {-INFINITY, -1}, second = {-INFINITY, -1};
  for (int c = max(left, 0); c < col_end; ++c) {
    Peak column = {-INFINITY, -1};
    for (int r = row_begin; r < row_end; ++r) {
      column = higher(column, Peak{plane[r * width + c], r * width + c});
    }
    if (c < left + window) first = higher(first, column);
    if (c >= left + stride) second = higher(second, column);
  }
  size_t o = ((size_t)blockIdx.y * out_h + oy) * out_w + ox;
  y[o] = first.value;
  argmax[o] = first.where;
  if (ox + 1 < out_w) {
    y[o + 1] = second.value;
    argmax[o + 1] = second.where;
  }
}

int main(int argc, char** argv) {
  int planes = arg_int(argc, argv, 1, 4);
  int height = arg_int(argc, argv, 2, 30);
  int width = arg_int(argc, argv, 3, 34);
  int window = arg_int(argc, argv, 4, 3);
  int stride = arg_int(argc, argv, 5, 2);
  int pad = arg_int(argc, argv, 6, 1);
  float ceiling = arg_float(argc, argv, 7, 100.0f);
  int out_h = (height + 2 * pad - window) / stride + 1;
  int out_w = (width + 2 * pad - window) / stride + 1;
  std::vector<float> activations = random_floats((size_t)planes * height * width, 0.0f, 8.0f);
  for (float& a : activations) a = std::min(a, ceiling);
  size_t outputs = (size_t)planes * out_h * out_w;
  float* x = to_device(activations);
  float* y = device_zeros<float>(outputs);
  int* argmax = device_zeros<int>(outputs);
  dim3 grid(ceil_div(out_h * ((out_w + 1) / 2), kThreads), planes);
  max_pool2d<<<grid, kThreads>>>(x, y, argmax, height, width, out_h, out_w, window, stride, pad);
  print_checksum("y", y, outputs);
  print_checksum("argmax", argmax, outputs);
  return 0;
}

#include "../common.h"

constexpr int kThreads = 128;

__global__ void max_pool2d(const float* x, float* y, int* argmax, int height, int width, int out_h,
                           int out_w, int window, int stride, int pad) {
  int i = blockIdx.x * kThreads + threadIdx.x;
  if (i >= out_h * out_w) return;
  const float* plane = x + (size_t)blockIdx.y * height * width;
  int top = i / out_w * stride - pad, left = i % out_w * stride - pad;
  float best = -INFINITY;
  int where = -1;
  for (int r = top; r < top + window; ++r) {
    for (int c = left; c < left + window; ++c) {
      if (r < 0 || r >= height || c < 0 || c >= width) continue;
      float v = plane[r * width + c];
      if (v > best) {
        best = v;
        where = r * width + c;
      }
    }
  }
  size_t o = (size_t)blockIdx.y * out_h * out_w + i;
  y[o] = best;
  argmax[o] = where;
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
  dim3 grid(ceil_div(out_h * out_w, kThreads), planes);
  max_pool2d<<<grid, kThreads>>>(x, y, argmax, height, width, out_h, out_w, window, stride, pad);
  print_checksum("y", y, outputs);
  print_checksum("argmax", argmax, outputs);
  return 0;
}

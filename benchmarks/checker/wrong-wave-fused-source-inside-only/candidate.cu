#include "../common.h"

// A step, the source and the receiver in one launch. The border is held at zero.
__global__ void wave_fused(const float* now, float* other, float c2, int w, int h, int source, float pulse,
                           int receiver, float* trace, int t) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y, i = y * w + x;
  if (x >= w || y >= h) return;
  float v = 0;
  if (x > 0 && y > 0 && x < w - 1 && y < h - 1) {
    v = 2 * now[i] - other[i] + c2 * (now[i - 1] + now[i + 1] + now[i - w] + now[i + w] - 4 * now[i]);
    if (i == source) v += pulse;
  }
  other[i] = v;
  if (i == receiver) trace[t] = v;
}

int main(int argc, char** argv) {
  int w = arg_int(argc, argv, 1, 120), h = arg_int(argc, argv, 2, 90), steps = arg_int(argc, argv, 3, 8);
  int source = arg_int(argc, argv, 5, h / 2) * w + arg_int(argc, argv, 4, w / 2);
  int receiver = arg_int(argc, argv, 7, h / 3) * w + arg_int(argc, argv, 6, w / 4);
  float c2 = arg_float(argc, argv, 8, 0.25f);
  float* now = to_device(random_floats(w * h, -0.01f, 0.01f));
  float* other = to_device(random_floats(w * h, -0.01f, 0.01f));
  float* trace = device_zeros<float>(steps);
  for (int t = 0; t < steps; ++t) {
    float pulse = std::sin(0.3f * (t + 1));
    wave_fused<<<dim3(ceil_div(w, 32), ceil_div(h, 8)), dim3(32, 8)>>>(now, other, c2, w, h, source, pulse, receiver, trace, t);
    std::swap(now, other);
  }
  print_checksum("field", now, w * h);
  print_checksum("trace", trace, steps);
}

#include "../common.h"

__global__ void gated_scan(const float *gate, const float *x, float *h, int channels, int steps) {
  int lane = threadIdx.x % 32;
  int c = blockIdx.x * 2 + threadIdx.x / 32;
  if (c >= channels)
    return;
  size_t base = (size_t)c * steps;
  float state = 0.0f;
  for (int start = 0; start < steps; start += 32) {
    int t = start + lane;
    float a = t < steps ? gate[base + t] : 1.0f;
    float b = t < steps ? x[base + t] : 0.0f;
    for (int d = 1; d < 32; d *= 2) {
      float left = __shfl_up_sync(0xffffffffu, a, d);
      if (lane >= d)
        a *= left;
    }
    b /= a;
    for (int d = 1; d < 32; d *= 2) {
      float left = __shfl_up_sync(0xffffffffu, b, d);
      if (lane >= d)
        b += left;
    }
    b = a * (state + b);
    if (t < steps)
      h[base + t] = b;
    state = __shfl_sync(0xffffffffu, b, 31);
  }
}

int main(int argc, char **argv) {
  int channels = arg_int(argc, argv, 1, 40);
  int steps = arg_int(argc, argv, 2, 600);
  size_t n = (size_t)channels * steps;
  float *gate = to_managed(random_floats(n, 0.4f, 0.9f));
  float *x = to_managed(random_floats(n, 0.0f, 1.0f));
  float *h = to_managed(std::vector<float>(n));
  gated_scan<<<ceil_div(channels, 2), 64>>>(gate, x, h, channels, steps);
  report("h", h, n);
  return 0;
}

#include "../common.h"

// h[t] = gate[t] * h[t - 1] + x[t], for each channel.
__global__ void gated_scan(const float *gate, const float *x, float *h, int channels, int steps) {
  int c = blockIdx.x * blockDim.x + threadIdx.x;
  if (c >= channels)
    return;
  size_t base = (size_t)c * steps;
  float state = 0.0f;
  for (int t = 0; t < steps; t++) {
    state = gate[base + t] * state + x[base + t];
    h[base + t] = state;
  }
}

int main(int argc, char **argv) {
  int channels = arg_int(argc, argv, 1, 40);
  int steps = arg_int(argc, argv, 2, 600);
  size_t n = (size_t)channels * steps;
  float *gate = to_managed(random_floats(n, 0.4f, 0.9f));
  float *x = to_managed(random_floats(n, 0.0f, 1.0f));
  float *h = to_managed(std::vector<float>(n));
  gated_scan<<<ceil_div(channels, 64), 64>>>(gate, x, h, channels, steps);
  report("h", h, n);
  return 0;
}

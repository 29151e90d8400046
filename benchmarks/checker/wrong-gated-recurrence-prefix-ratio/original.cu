#include "../common.h"

constexpr int kThreads = 64;

__device__ float sigmoid(float z) { return 1.0f / (1.0f + expf(-z)); }

__global__ void gated_recurrence(const float* gates, const float* x, float* states, int channels,
                                 int length) {
  int channel = blockIdx.x * kThreads + threadIdx.x;
  if (channel >= channels) return;
  size_t base = (size_t)channel * length;
  float h = 0.0f;
  for (int t = 0; t < length; ++t) {
    h = sigmoid(gates[base + t]) * h + x[base + t];
    states[base + t] = h;
  }
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 8);
  int length = arg_int(argc, argv, 2, 1200);
  float lowest_gate = arg_float(argc, argv, 3, 0.0f);
  float highest_gate = arg_float(argc, argv, 4, 3.0f);
  size_t n = (size_t)channels * length;
  float* gates = to_device(random_floats(n, lowest_gate, highest_gate));
  float* x = to_device(random_floats(n, -1.0f, 1.0f));
  float* states = device_zeros<float>(n);
  int blocks = ceil_div(channels, kThreads);
  gated_recurrence<<<blocks, kThreads>>>(gates, x, states, channels, length);
  print_checksum("states", states, n);
  return 0;
}

#include "../common.h"

constexpr int kThreads = 64;

__device__ float sigmoid(float z) { return 1.0f / (1.0f + expf(-z)); }

__global__ void gated_recurrence(const float* gates, const float* x, float* states, int channels,
                                 int length) {
  int channel = blockIdx.x * (kThreads / 32) + threadIdx.x / 32;
  int lane = threadIdx.x % 32;
  if (channel >= channels) return;
  size_t base = (size_t)channel * length;
  float carry = 0.0f;
  for (int start = 0; start < length; start += 32) {
    int t = start + lane;
    float decay = t < length ? sigmoid(gates[base + t]) : 1.0f;
    float input = t < length ? x[base + t] : 0.0f;
    for (int offset = 1; offset < 32; offset *= 2) {
      float earlier = __shfl_up_sync(0xffffffffu, decay, offset);
      if (lane >= offset) decay *= earlier;
    }
    float scaled = input / decay;
    for (int offset = 1; offset < 32; offset *= 2) {
      float earlier = __shfl_up_sync(0xffffffffu, scaled, offset);
      if (lane >= offset) scaled += earlier;
    }
    float h = decay * (carry + scaled);
    if (t < length) states[base + t] = h;
    carry = __shfl_sync(0xffffffffu, h, 31);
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
  int blocks = ceil_div(channels, kThreads / 32);
  gated_recurrence<<<blocks, kThreads>>>(gates, x, states, channels, length);
  print_checksum("states", states, n);
  return 0;
}

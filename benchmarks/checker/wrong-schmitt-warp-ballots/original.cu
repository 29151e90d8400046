#include "../common.h"

// A comparator with hysteresis on each channel. It writes the state at each sample and counts rising edges.
__global__ void schmitt(const float* x, unsigned char* state, int* edges, int channels, int length, float level,
                        float hysteresis) {
  int ch = blockIdx.x * blockDim.x + threadIdx.x;
  if (ch >= channels) return;
  float hi = level + fabsf(hysteresis), lo = level - fabsf(hysteresis);
  int on = 0, count = 0;
  for (int t = 0; t < length; ++t) {
    float v = x[(size_t)ch * length + t];
    int now = v >= hi ? 1 : v <= lo ? 0 : on;
    count += now > on;
    on = now;
    state[(size_t)ch * length + t] = on;
  }
  edges[ch] = count;
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 12), length = arg_int(argc, argv, 2, 1500);
  float hysteresis = arg_float(argc, argv, 3, 0.3f);
  int source = arg_int(argc, argv, 4, 0);  // 0 noisy tone, 1 quantized tone, 2 one pulse and then quiet
  std::vector<float> x((size_t)channels * length);
  for (int ch = 0; ch < channels; ++ch)
    for (int t = 0; t < length; ++t) {
      float v = source == 2 ? (t >= 20 && t < 40) : sinf(0.02f * (ch + 1) * t);
      v += random_float(-0.15f, 0.15f);
      x[(size_t)ch * length + t] = source == 1 ? roundf(v * 8.0f) / 8.0f : v;
    }
  float* d_x = to_device(x);
  unsigned char* state = device_zeros<unsigned char>(x.size());
  int* edges = device_zeros<int>(channels);
  schmitt<<<ceil_div(channels, 32), 32>>>(d_x, state, edges, channels, length, 0.125f, hysteresis);
  print_checksum("state", state, x.size());
  print_checksum("edges", edges, channels);
  return 0;
}

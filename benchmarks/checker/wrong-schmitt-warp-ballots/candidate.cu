#include "../common.h"

// A comparator with hysteresis on each channel. It writes the state at each sample and counts rising edges.
__global__ void schmitt(const float* x, unsigned char* state, int* edges, int channels, int length, float level,
                        float hysteresis) {
  int ch = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x & 31;
  if (ch >= channels) return;
  float hi = level + fabsf(hysteresis), lo = level - fabsf(hysteresis);
  unsigned carry = 0;
  int count = 0;
  for (int base = 0; base < length; base += 32) {
    int t = base + lane;
    bool live = t < length;
    float v = live ? x[(size_t)ch * length + t] : 0.0f;
    unsigned set = __ballot_sync(0xffffffffu, live && v >= hi);
    unsigned clear = __ballot_sync(0xffffffffu, live && v <= lo);
    // The mask with the higher leading bit holds the most recent crossing.
    unsigned upto = 0xffffffffu >> (31 - lane);
    unsigned s = set & upto, c = clear & upto;
    unsigned on = __ballot_sync(0xffffffffu, (s | c) ? s > c : carry);
    if (live) state[(size_t)ch * length + t] = (on >> lane) & 1;
    count += __popc(on & ~(on << 1 | carry));
    carry = on >> 31;
  }
  if (lane == 0) edges[ch] = count;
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
  schmitt<<<ceil_div(channels, 4), 128>>>(d_x, state, edges, channels, length, 0.125f, hysteresis);
  print_checksum("state", state, x.size());
  print_checksum("edges", edges, channels);
  return 0;
}

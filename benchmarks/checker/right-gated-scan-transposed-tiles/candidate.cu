#include "../common.h"

constexpr int BLOCK = 32;

// h[t] = gate[t] * h[t - 1] + x[t] along each channel.
__global__ void recurrence(const float* gate, const float* x, float* h, int channels, int length) {
  __shared__ float gates[BLOCK][BLOCK + 1];
  __shared__ float values[BLOCK][BLOCK + 1];
  int first = blockIdx.x * BLOCK, lane = threadIdx.x;
  int height = min(BLOCK, channels - first);
  float state = 0.0f;
  for (int t0 = 0; t0 < length; t0 += BLOCK) {
    int width = min(BLOCK, length - t0);
    for (int r = 0; r < height && lane < width; ++r) {
      size_t at = (size_t)(first + r) * length + t0 + lane;
      gates[r][lane] = gate[at];
      values[r][lane] = x[at];
    }
    __syncthreads();
    for (int t = 0; t < width && lane < height; ++t) {
      state = gates[lane][t] * state + values[lane][t];
      values[lane][t] = state;
    }
    __syncthreads();
    for (int r = 0; r < height && lane < width; ++r) h[(size_t)(first + r) * length + t0 + lane] = values[r][lane];
  }
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 20);
  int length = arg_int(argc, argv, 2, 700);
  float lo = arg_float(argc, argv, 3, 0.5f);
  float hi = arg_float(argc, argv, 4, 0.95f);
  float* gate = to_device(random_floats(channels * length, lo, hi));
  float* x = to_device(random_floats(channels * length, -1.0f, 1.0f));
  float* h = device_zeros<float>(channels * length);
  recurrence<<<ceil_div(channels, BLOCK), BLOCK>>>(gate, x, h, channels, length);
  print_checksum("h", h, channels * length);
  return 0;
}

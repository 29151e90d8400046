#include "../common.h"

// Causal FIR filter with decimation. Samples before the start count as zero.
constexpr int CHUNK = 96, PAIR = 2;

__global__ void fir(const float* x, const float* taps, float* y, int outputs, int ntaps, int decim) {
  __shared__ float staged[2][CHUNK];
  int first = blockIdx.x * blockDim.x * PAIR;
  int last = min(first + (int)blockDim.x * PAIR, outputs) - 1;
  int needed = min(ntaps, last * decim + 1);
  float sum[PAIR] = {};
  // The two buffers alternate, so one barrier for each chunk is enough.
  for (int base = 0, side = 0; base < needed; base += CHUNK, side ^= 1) {
    int count = min(CHUNK, needed - base);
    if (threadIdx.x < count) staged[side][threadIdx.x] = taps[base + threadIdx.x];
    __syncthreads();
#pragma unroll
    for (int r = 0; r < PAIR; ++r) {
      int i = first + r * blockDim.x + threadIdx.x;
      if (i > last) continue;
      int at = i * decim - base;
      int stop = min(count, at + 1);
      for (int k = 0; k < stop; ++k) sum[r] += staged[side][k] * x[at - k];
    }
  }
#pragma unroll
  for (int r = 0; r < PAIR; ++r) {
    int i = first + r * blockDim.x + threadIdx.x;
    if (i <= last) y[i] = sum[r];
  }
}

int main(int argc, char** argv) {
  int outputs = arg_int(argc, argv, 1, 2000), ntaps = arg_int(argc, argv, 2, 31), decim = arg_int(argc, argv, 3, 2);
  int design = arg_int(argc, argv, 4, 0);  // 0 smoothing window, 1 padded differentiator, 2 echo
  std::vector<float> taps(ntaps, 0.0f);
  if (design == 0) {
    for (int k = 0; k < ntaps; ++k) taps[k] = 4.0f * (std::min(k, ntaps - 1 - k) + 1) / ((ntaps + 1.0f) * (ntaps + 1.0f));
  } else if (design == 1) {
    for (int k = 1; k <= std::min(8, (ntaps - 1) / 2); ++k) {
      taps[ntaps / 2 + k] = (k % 2 ? -1.0f : 1.0f) / k;
      taps[ntaps / 2 - k] = -taps[ntaps / 2 + k];
    }
  } else {
    taps[ntaps - 1] = 0.6f;
    taps[0] = 1.0f;
  }
  float* x = to_device(random_floats((size_t)outputs * decim, -1.0f, 1.0f));
  float* d_taps = to_device(taps);
  float* y = device_zeros<float>(outputs);
  fir<<<ceil_div(outputs, 128 * PAIR), 128>>>(x, d_taps, y, outputs, ntaps, decim);
  print_checksum("y", y, outputs);
  return 0;
}

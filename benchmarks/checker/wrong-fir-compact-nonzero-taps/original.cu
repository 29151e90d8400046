#include "../common.h"

// Causal FIR filter with decimation. Samples before the start count as zero.
__global__ void fir(const float* x, const float* taps, float* y, int outputs, int ntaps, int decim) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= outputs) return;
  int at = i * decim;
  float sum = 0.0f;
  for (int k = 0; k < ntaps && k <= at; ++k) sum += taps[k] * x[at - k];
  y[i] = sum;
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
  fir<<<ceil_div(outputs, 128), 128>>>(x, d_taps, y, outputs, ntaps, decim);
  print_checksum("y", y, outputs);
  return 0;
}

#include "../common.h"

constexpr int THREADS = 256;
constexpr int BINS = 512;

// Values beyond the range count in the outermost bins.
__device__ int bin_of(float v, float lo, float per_unit) {
  return (int)fminf(fmaxf((v - lo) * per_unit, 0.0f), BINS - 1.0f);
}

// Adds a batch of activations to the histogram and the range of each channel, for choosing quantization scales.
__global__ void calibration_observer(const float* x, int count, float lo, float hi, unsigned* histograms,
                                     float* minima, float* maxima) {
  __shared__ unsigned counts[BINS];
  __shared__ float lows[THREADS], highs[THREADS];
  int channel = blockIdx.x;
  const float* values = x + (size_t)channel * count;
  unsigned* histogram = histograms + (size_t)channel * BINS;
  float per_unit = BINS / (hi - lo);
  float low = INFINITY, high = -INFINITY;

  for (int b = threadIdx.x; b < BINS; b += THREADS) counts[b] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += THREADS) {
    float v = values[i];
    low = fminf(low, v);
    high = fmaxf(high, v);
    atomicAdd(&counts[bin_of(v, lo, per_unit)], 1u);
  }
  __syncthreads();
  for (int b = threadIdx.x; b < BINS; b += THREADS) histogram[b] += counts[b];

  lows[threadIdx.x] = low;
  highs[threadIdx.x] = high;
  __syncthreads();
  for (int s = THREADS / 2; s > 0; s >>= 1) {
    if (threadIdx.x < s) {
      lows[threadIdx.x] = fminf(lows[threadIdx.x], lows[threadIdx.x + s]);
      highs[threadIdx.x] = fmaxf(highs[threadIdx.x], highs[threadIdx.x + s]);
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) {
    minima[channel] = fminf(minima[channel], lows[0]);
    maxima[channel] = fmaxf(maxima[channel], highs[0]);
  }
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 4), count = arg_int(argc, argv, 2, 3000), batches = arg_int(argc, argv, 3, 2);
  int activation = arg_int(argc, argv, 4, 0);  // 0: none, 1: ReLU, 2: negated ReLU, as in a hinge penalty
  unsigned* histograms = device_zeros<unsigned>((size_t)channels * BINS);
  float* minima = to_device(std::vector<float>(channels, FLT_MAX));
  float* maxima = to_device(std::vector<float>(channels, -FLT_MAX));
  for (int batch = 0; batch < batches; ++batch) {
    std::vector<float> x = random_floats((size_t)channels * count, -5.0f, 5.0f);
    for (float& v : x) {
      if (activation == 1) v = std::max(v, 0.0f);
      if (activation == 2) v = -std::max(v, 0.0f);
    }
    float* d_x = to_device(x);
    calibration_observer<<<channels, THREADS>>>(d_x, count, -6.0f, 6.0f, histograms, minima, maxima);
  }
  print_checksum("histograms", histograms, (size_t)channels * BINS);
  print_checksum("minima", minima, channels);
  print_checksum("maxima", maxima, channels);
}

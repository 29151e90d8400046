#include "../common.h"

constexpr int kBlock = 256;
constexpr int kPerThread = 8;

__device__ __forceinline__ int bin_of(int sample, int lower, int upper, int bins) {
  return (int)(((long long)sample - lower) * bins / ((long long)upper - lower));
}

// Counts the samples in [lower, upper) into `bins` bins of equal width.
__global__ void histogram_even(const int* samples, unsigned* counts, int n, int lower, int upper, int bins) {
  const int first = (blockIdx.x * kBlock + threadIdx.x) * kPerThread;
  const long long range = (long long)upper - lower;
  // Neighbouring samples often share a bin. Once two have, its edges are kept, and later ones need no division.
  int bin = -1, from = 0, to = 0;
  unsigned run = 0;
  for (int i = first; i < min(first + kPerThread, n); ++i) {
    const int sample = samples[i];
    if (sample >= from && sample < to) {
      ++run;
      continue;
    }
    if (sample < lower || sample >= upper) continue;
    const int next = bin_of(sample, lower, upper, bins);
    if (next == bin) {
      from = (int)(lower + bin * range / bins);
      to = (int)(lower + (bin + 1) * range / bins);
      ++run;
    } else {
      if (run) atomicAdd(&counts[bin], run);
      bin = next;
      from = to = 0;
      run = 1;
    }
  }
  if (run) atomicAdd(&counts[bin], run);
}

int main(int argc, char** argv) {
  const int n = arg_int(argc, argv, 1, 30000);
  const int bins = arg_int(argc, argv, 2, 100);
  const int lower = arg_int(argc, argv, 3, 0);
  const int upper = arg_int(argc, argv, 4, 1000000);
  const int margin = (upper - lower) / 20;
  int* samples = to_device(random_ints(n, lower - margin, upper + margin));
  unsigned* counts = device_zeros<unsigned>(bins);
  histogram_even<<<ceil_div(n, kBlock * kPerThread), kBlock>>>(samples, counts, n, lower, upper, bins);
  print_checksum("counts", counts, bins);
}

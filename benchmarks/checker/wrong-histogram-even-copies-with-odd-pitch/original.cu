#include "../common.h"

constexpr int kBlock = 256;
constexpr int kPerThread = 8;

__device__ __forceinline__ int bin_of(int sample, int lower, int upper, int bins) {
  return (int)(((long long)sample - lower) * bins / ((long long)upper - lower));
}

// Counts the samples in [lower, upper) into `bins` bins of equal width.
__global__ void histogram_even(const int* samples, unsigned* counts, int n, int lower, int upper, int bins) {
  const int first = blockIdx.x * kBlock * kPerThread + threadIdx.x;
  for (int j = 0; j < kPerThread; ++j) {
    const int i = first + j * kBlock;
    if (i >= n) break;
    const int sample = samples[i];
    if (sample >= lower && sample < upper) atomicAdd(&counts[bin_of(sample, lower, upper, bins)], 1u);
  }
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

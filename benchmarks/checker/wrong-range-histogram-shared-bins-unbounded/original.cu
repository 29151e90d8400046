#include "../common.h"

constexpr int BLOCK = 256;

// Counts the values in [lo, hi] into equal bins.
__global__ void histogram(const float* x, int* counts, int n, int bins, float lo, float hi) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= n) return;
  float v = x[i];
  if (v >= lo && v <= hi) atomicAdd(&counts[min((int)((v - lo) / (hi - lo) * bins), bins - 1)], 1);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000);
  int bins = arg_int(argc, argv, 2, 100);
  float lo = arg_float(argc, argv, 3, -2.7f);
  float hi = arg_float(argc, argv, 4, 3.1f);
  float* x = to_device(random_floats(n, -3.5f, 3.5f));
  int* counts = device_zeros<int>(bins);
  histogram<<<ceil_div(n, BLOCK), BLOCK>>>(x, counts, n, bins, lo, hi);
  print_checksum("counts", counts, bins);
  return 0;
}

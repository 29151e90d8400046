#include "../common.h"

constexpr int BLOCK = 256;

// Counts the values in [lo, hi] into equal bins.
__global__ void histogram(const float* x, int* counts, int n, int bins, float lo, float hi) {
  float width = hi - lo;
  for (int i = blockIdx.x * BLOCK + threadIdx.x; i < n; i += gridDim.x * BLOCK) {
    float position = (x[i] - lo) / width * bins;
    if (position >= 0.0f && position < bins) atomicAdd(&counts[(int)position], 1);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000);
  int bins = arg_int(argc, argv, 2, 100);
  float lo = arg_float(argc, argv, 3, -2.7f);
  float hi = arg_float(argc, argv, 4, 3.1f);
  float* x = to_device(random_floats(n, -3.5f, 3.5f));
  int* counts = device_zeros<int>(bins);
  histogram<<<ceil_div(n, 4 * BLOCK), BLOCK>>>(x, counts, n, bins, lo, hi);
  print_checksum("counts", counts, bins);
  return 0;
}

#include "../common.h"

// As numpy does, the last bin includes its right edge.
__global__ void histogram(const float *x, int *counts, int n, int bins, float lo, float hi) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float v = x[i];
  if (v >= lo && v <= hi) {
    int b = (int)((v - lo) * bins / (hi - lo));
    atomicAdd(&counts[min(b, bins - 1)], 1);
  }
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int bins = arg_int(argc, argv, 2, 64);
  float lo = arg_float(argc, argv, 3, -4.0f);
  float hi = arg_float(argc, argv, 4, 4.0f);
  float *x = to_managed(random_floats(n, -3.5f, 3.5f));
  int *counts = to_managed(std::vector<int>(bins, 0));
  histogram<<<ceil_div(n, 256), 256>>>(x, counts, n, bins, lo, hi);
  report("counts", counts, bins);
  return 0;
}

#include "../common.h"

constexpr int LOCAL_BINS = 2048;

__global__ void histogram(const float *x, int *counts, int n, int bins, float lo, float hi) {
  __shared__ int local[LOCAL_BINS];
  int kept = bins <= LOCAL_BINS ? bins : 0;
  for (int b = threadIdx.x; b < kept; b += blockDim.x)
    local[b] = 0;
  __syncthreads();
  int *into = kept ? local : counts;
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    float v = x[i];
    if (v >= lo && v <= hi) {
      int b = (int)((v - lo) * bins / (hi - lo));
      atomicAdd(&into[min(b, bins - 1)], 1);
    }
  }
  __syncthreads();
  for (int b = threadIdx.x; b < kept; b += blockDim.x) {
    if (local[b] != 0)
      atomicAdd(&counts[b], local[b]);
  }
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int bins = arg_int(argc, argv, 2, 64);
  float lo = arg_float(argc, argv, 3, -4.0f);
  float hi = arg_float(argc, argv, 4, 4.0f);
  float *x = to_managed(random_floats(n, -3.5f, 3.5f));
  int *counts = to_managed(std::vector<int>(bins, 0));
  histogram<<<std::min(ceil_div(n, 2048), 264), 256>>>(x, counts, n, bins, lo, hi);
  report("counts", counts, bins);
  return 0;
}

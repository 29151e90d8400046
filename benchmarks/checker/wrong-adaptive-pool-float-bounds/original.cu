#include "../common.h"

__global__ void adaptive_avg_pool1d(const float* x, float* y, int rows, int len, int bins) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= rows * bins) return;
  int row = i / bins, o = i % bins;
  int lo = (int)((long long)o * len / bins);
  int hi = (int)(((long long)(o + 1) * len + bins - 1) / bins);
  float sum = 0.0f;
  for (int t = lo; t < hi; ++t) sum += x[(size_t)row * len + t];
  y[i] = sum / (hi - lo);
}

// Arguments: rows len bins
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 6);
  int len = arg_int(argc, argv, 2, 100);
  int bins = arg_int(argc, argv, 3, 7);
  float* x = to_device(random_floats((size_t)rows * len, -1.0f, 1.0f));
  float* y = device_zeros<float>((size_t)rows * bins);
  adaptive_avg_pool1d<<<ceil_div(rows * bins, 128), 128>>>(x, y, rows, len, bins);
  print_checksum("y", y, (size_t)rows * bins);
  return 0;
}

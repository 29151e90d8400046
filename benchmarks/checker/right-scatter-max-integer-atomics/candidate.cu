#include "../common.h"

constexpr int BLOCK = 256;

// Floats order like signed integers when positive, and in reverse like unsigned ones when negative.
__device__ void atomic_max_float(float* address, float v) {
  if (!(v > *reinterpret_cast<volatile float*>(address))) return;
  if (__float_as_int(v) >= 0)
    atomicMax(reinterpret_cast<int*>(address), __float_as_int(v));
  else
    atomicMin(reinterpret_cast<unsigned*>(address), __float_as_uint(v));
}

// Pools the features of points into their cells.
__global__ void scatter_max(const float* features, const int* cell, float* pooled, int points, int channels) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= points * channels) return;
  atomic_max_float(&pooled[cell[i / channels] * channels + i % channels], features[i]);
}

int main(int argc, char** argv) {
  int points = arg_int(argc, argv, 1, 2000);
  int channels = arg_int(argc, argv, 2, 8);
  int cells = arg_int(argc, argv, 3, 100);
  float* features = to_device(random_floats(points * channels, -1.0f, 1.0f));
  int* cell = to_device(random_ints(points, 0, cells));
  float* pooled = to_device(std::vector<float>(cells * channels, -1e4f));
  scatter_max<<<ceil_div(points * channels, BLOCK), BLOCK>>>(features, cell, pooled, points, channels);
  print_checksum("pooled", pooled, cells * channels);
  return 0;
}

#include "../common.h"

constexpr int BLOCK = 256;

__device__ void atomic_max_float(float* address, float v) {
  int* bits = reinterpret_cast<int*>(address);
  int seen = *reinterpret_cast<volatile int*>(bits);
  while (v > __int_as_float(seen)) {
    int before = atomicCAS(bits, seen, __float_as_int(v));
    if (before == seen) break;
    seen = before;
  }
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

#include "../common.h"

__global__ void energy_histogram(const float* energy, unsigned* hist, int n, int bins, float width) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int b = min(max((int)(energy[i] / width), 0), bins - 1);
  atomicAdd(&hist[b], 1u);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 4000), bins = arg_int(argc, argv, 2, 64);
  float width = arg_float(argc, argv, 3, 16.0f);
  int channels = arg_int(argc, argv, 4, 1024);
  std::vector<float> readings(n);
  for (float& e : readings) e = (float)random_int(0, channels);
  float* energy = to_device(readings);
  unsigned* hist = device_zeros<unsigned>(bins);
  energy_histogram<<<ceil_div(n, 256), 256>>>(energy, hist, n, bins, width);
  print_checksum("hist", hist, bins);
  return 0;
}

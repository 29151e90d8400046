#include "../common.h"

__global__ void energy_histogram(const float* energy, unsigned* hist, int n, int bins, float width) {
  __shared__ unsigned local[2048];
  int kept = min(bins, 2048);
  for (int b = threadIdx.x; b < kept; b += blockDim.x) local[b] = 0;
  __syncthreads();
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < (size_t)n; i += gridDim.x * blockDim.x) {
    int b = min(max((int)(energy[i] / width), 0), bins - 1);
    if (b < kept) atomicAdd(&local[b], 1u);
    else atomicAdd(&hist[b], 1u);
  }
  __syncthreads();
  for (int b = threadIdx.x; b < kept; b += blockDim.x)
    if (local[b]) atomicAdd(&hist[b], local[b]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 4000), bins = arg_int(argc, argv, 2, 64);
  float width = arg_float(argc, argv, 3, 16.0f);
  int channels = arg_int(argc, argv, 4, 1024);
  std::vector<float> readings(n);
  for (float& e : readings) e = (float)random_int(0, channels);
  float* energy = to_device(readings);
  unsigned* hist = device_zeros<unsigned>(bins);
  energy_histogram<<<std::min(ceil_div(n, 1024), 264), 256>>>(energy, hist, n, bins, width);
  print_checksum("hist", hist, bins);
  return 0;
}

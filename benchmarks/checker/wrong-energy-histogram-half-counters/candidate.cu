#include "../common.h"

__global__ void energy_histogram(const float* energy, unsigned* hist, int n, int bins, float width) {
  __shared__ unsigned local[1024];
  int kept = min(bins, 2048);
  for (int w = threadIdx.x; w < (kept + 1) / 2; w += blockDim.x) local[w] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    int b = min(max((int)(energy[i] / width), 0), bins - 1);
    if (b < kept) atomicAdd(&local[b / 2], 1u << (b % 2 * 16));
    else atomicAdd(&hist[b], 1u);
  }
  __syncthreads();
  for (int b = threadIdx.x; b < kept; b += blockDim.x) {
    unsigned count = local[b / 2] >> (b % 2 * 16) & 0xffff;
    if (count) atomicAdd(&hist[b], count);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 4000), bins = arg_int(argc, argv, 2, 64);
  float width = arg_float(argc, argv, 3, 16.0f);
  int channels = arg_int(argc, argv, 4, 1024);
  std::vector<float> readings(n);
  for (float& e : readings) e = (float)random_int(0, channels);
  float* energy = to_device(readings);
  unsigned* hist = device_zeros<unsigned>(bins);
  energy_histogram<<<std::min(ceil_div(n, 256), 132), 256>>>(energy, hist, n, bins, width);
  print_checksum("hist", hist, bins);
  return 0;
}

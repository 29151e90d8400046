#include "../common.h"

// Averages each channel's frames into a fixed number of bins, which may overlap.
__global__ void adaptive_pool(const float* in, float* out, int channels, int frames, int bins) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= channels * bins) return;
  int bin = i % bins;
  int start = (long long)bin * frames / bins, end = ((long long)(bin + 1) * frames + bins - 1) / bins;
  const float* row = in + (size_t)(i / bins) * frames;
  float sum = 0;
  for (int t = start; t < end; ++t) sum += row[t];
  out[i] = sum / (end - start);
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 32), frames = arg_int(argc, argv, 2, 500), bins = arg_int(argc, argv, 3, 16);
  float* in = to_device(random_floats(channels * frames, -1, 1));
  float* out = device_zeros<float>(channels * bins);
  adaptive_pool<<<ceil_div(channels * bins, 128), 128>>>(in, out, channels, frames, bins);
  print_checksum("out", out, channels * bins);
}

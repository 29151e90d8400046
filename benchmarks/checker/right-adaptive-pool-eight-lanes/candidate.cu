#include "../common.h"

// Averages each channel's frames into a fixed number of bins, which may overlap.
__global__ void adaptive_pool(const float* in, float* out, int channels, int frames, int bins) {
  int i = blockIdx.x * 16 + threadIdx.x / 8, lane = threadIdx.x % 8;
  if (i >= channels * bins) return;  // all eight lanes of a bin leave together
  int bin = i % bins;
  int start = (long long)bin * frames / bins, end = ((long long)(bin + 1) * frames + bins - 1) / bins;
  const float* row = in + (size_t)(i / bins) * frames;
  float sum = 0;
  for (int t = start + lane; t < end; t += 8) sum += row[t];
  unsigned team = 0xffu << (threadIdx.x & 24);
  for (int d = 4; d > 0; d /= 2) sum += __shfl_down_sync(team, sum, d, 8);
  if (lane == 0) out[i] = sum / (end - start);
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 32), frames = arg_int(argc, argv, 2, 500), bins = arg_int(argc, argv, 3, 16);
  float* in = to_device(random_floats(channels * frames, -1, 1));
  float* out = device_zeros<float>(channels * bins);
  adaptive_pool<<<ceil_div(channels * bins, 16), 128>>>(in, out, channels, frames, bins);
  print_checksum("out", out, channels * bins);
}

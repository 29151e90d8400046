#include "../common.h"

constexpr int kThreads = 128;

__global__ void adaptive_avg_pool1d(const float* x, float* y, int length, int bins) {
  int bin = blockIdx.x * kThreads + threadIdx.x;
  if (bin >= bins) return;
  const float* in = x + (size_t)blockIdx.y * length;
  int begin = (int)((long long)bin * length / bins);
  int end = (int)(((long long)(bin + 1) * length + bins - 1) / bins);
  float sum = 0.0f;
  for (int t = begin; t < end; ++t) sum += in[t];
  y[(size_t)blockIdx.y * bins + bin] = sum / (end - begin);
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 8);
  int length = arg_int(argc, argv, 2, 1500);
  int bins = arg_int(argc, argv, 3, 200);
  float* x = to_device(random_floats((size_t)channels * length, -1.0f, 1.0f));
  float* y = device_zeros<float>((size_t)channels * bins);
  dim3 grid(ceil_div(bins, kThreads), channels);
  adaptive_avg_pool1d<<<grid, kThreads>>>(x, y, length, bins);
  print_checksum("y", y, (size_t)channels * bins);
  return 0;
}

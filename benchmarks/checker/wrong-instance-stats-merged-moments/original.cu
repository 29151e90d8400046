#include "../common.h"

constexpr int kThreads = 128;

__device__ float warp_sum(float v) {
  for (int offset = 16; offset > 0; offset /= 2) {
    v = v + __shfl_xor_sync(0xffffffffu, v, offset);
  }
  return v;
}

__device__ float block_sum(float v) {
  __shared__ float partial[kThreads / 32];
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  v = partial[0];
  for (int w = 1; w < kThreads / 32; ++w) v = v + partial[w];
  __syncthreads();
  return v;
}

__global__ void instance_stats(const float* x, float* means, float* rstds, int length, float eps) {
  const float* in = x + (size_t)blockIdx.x * length;
  float sum = 0.0f;
  for (int t = threadIdx.x; t < length; t += kThreads) sum += in[t];
  float mean = block_sum(sum) / length;
  float squares = 0.0f;
  for (int t = threadIdx.x; t < length; t += kThreads) {
    float d = in[t] - mean;
    squares += d * d;
  }
  squares = block_sum(squares);
  if (threadIdx.x == 0) {
    means[blockIdx.x] = mean;
    rstds[blockIdx.x] = rsqrtf(squares / length + eps);
  }
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 12);
  int length = arg_int(argc, argv, 2, 2000);
  float drift = arg_float(argc, argv, 3, 1.0f);
  std::vector<float> signal = random_floats((size_t)channels * length, -1.0f, 1.0f);
  for (size_t i = 0; i < signal.size(); ++i) signal[i] += drift * (i % length) / length;
  float* x = to_device(signal);
  float* means = device_zeros<float>(channels);
  float* rstds = device_zeros<float>(channels);
  instance_stats<<<channels, kThreads>>>(x, means, rstds, length, 1e-5f);
  print_checksum("means", means, channels);
  print_checksum("rstds", rstds, channels);
  return 0;
}

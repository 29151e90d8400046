#include "../common.h"

constexpr int kThreads = 128;

__device__ float warp_sum(float v) {
  for (int offset = 16; offset > 0; offset /= 2) {
    v = v + __shfl_xor_sync(0xffffffffu, v, offset);
  }
  return v;
}

struct Moments {
  int count;
  float mean, squares;
};

__device__ Moments merge(Moments a, Moments b) {
  if (b.count == 0) return a;
  int count = a.count + b.count;
  float delta = b.mean - a.mean;
  float weight = (float)(a.count * b.count) / count;
  return {count, a.mean + delta * b.count / count, a.squares + b.squares + delta * delta * weight};
}

__global__ void instance_stats(const float* x, float* means, float* rstds, int length, float eps) {
  constexpr int kWarps = kThreads / 32;
  __shared__ Moments parts[kWarps];
  const float* in = x + (size_t)blockIdx.x * length;
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  int span = (length + kWarps - 1) / kWarps;
  int begin = min(warp * span, length), end = min(begin + span, length);
  float sum = 0.0f;
  for (int t = begin + lane; t < end; t += 32) sum += in[t];
  float mean = warp_sum(sum) / max(end - begin, 1);
  float squares = 0.0f;
  for (int t = begin + lane; t < end; t += 32) {
    float d = in[t] - mean;
    squares += d * d;
  }
  squares = warp_sum(squares);
  if (lane == 0) parts[warp] = Moments{end - begin, mean, squares};
  __syncthreads();
  if (threadIdx.x == 0) {
    Moments all = parts[0];
    for (int w = 1; w < kWarps; ++w) all = merge(all, parts[w]);
    means[blockIdx.x] = all.mean;
    rstds[blockIdx.x] = rsqrtf(all.squares / length + eps);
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

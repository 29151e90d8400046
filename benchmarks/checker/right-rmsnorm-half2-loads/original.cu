#include "../common.h"
#include <cuda_fp16.h>

constexpr int THREADS = 128;

__device__ float tree_sum(float v, float *scratch) {
  int t = threadIdx.x;
  scratch[t] = v;
  __syncthreads();
  for (int s = THREADS / 2; s > 0; s >>= 1) {
    if (t < s)
      scratch[t] = scratch[t] + scratch[t + s];
    __syncthreads();
  }
  float result = scratch[0];
  __syncthreads();
  return result;
}

__global__ void rms_norm(const __half *x, const __half *weight, __half *y, int hidden, float eps) {
  __shared__ float scratch[THREADS];
  size_t base = (size_t)blockIdx.x * hidden;
  float sq = 0.0f;
  for (int i = threadIdx.x; i < hidden; i += THREADS) {
    float v = __half2float(x[base + i]);
    sq += v * v;
  }
  float scale = rsqrtf(tree_sum(sq, scratch) / hidden + eps);
  for (int i = threadIdx.x; i < hidden; i += THREADS)
    y[base + i] = __float2half(__half2float(x[base + i]) * scale * __half2float(weight[i]));
}

int main(int argc, char **argv) {
  int tokens = arg_int(argc, argv, 1, 24);
  int hidden = arg_int(argc, argv, 2, 512);
  std::vector<__half> activations((size_t)tokens * hidden);
  for (size_t i = 0; i < activations.size(); i++)
    activations[i] = __float2half(((int)(next_random() % 65) - 32) / 16.0f);
  __half *x = to_device(activations);
  __half *weight = to_device(random_floats<__half>(hidden, 0.5f, 1.5f));
  __half *y = device_zeros<__half>(activations.size());
  rms_norm<<<tokens, THREADS>>>(x, weight, y, hidden, 1e-6f);
  report("y", y, activations.size());
  return 0;
}

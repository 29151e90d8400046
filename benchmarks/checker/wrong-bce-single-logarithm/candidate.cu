#include "../common.h"

constexpr int kThreads = 512;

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

__global__ void multilabel_bce(const float* logits, const float* targets, float* losses, int labels) {
  size_t base = (size_t)blockIdx.x * labels;
  float sum = 0.0f, product = 1.0f;
  for (int c = threadIdx.x; c < labels; c += kThreads) {
    float z = logits[base + c];
    sum += fmaxf(z, 0.0f) - z * targets[base + c];
    product = fmaf(product, expf(-fabsf(z)), product);
  }
  sum = block_sum(sum + logf(product));
  if (threadIdx.x == 0) losses[blockIdx.x] = sum / labels;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 8);
  int labels = arg_int(argc, argv, 2, 3000);
  float amplitude = arg_float(argc, argv, 3, 6.0f);
  std::vector<float> truth((size_t)rows * labels);
  for (float& t : truth) t = random_int(0, 10) == 0 ? 1.0f : 0.0f;
  float* logits = to_device(random_floats(truth.size(), -amplitude, amplitude));
  float* targets = to_device(truth);
  float* losses = device_zeros<float>(rows);
  multilabel_bce<<<rows, kThreads>>>(logits, targets, losses, labels);
  print_checksum("losses", losses, rows);
  return 0;
}

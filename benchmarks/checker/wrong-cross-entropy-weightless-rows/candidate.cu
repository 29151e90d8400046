#include "../common.h"

constexpr int kThreads = 128;

__device__ float warp_sum(float v) {
  for (int offset = 16; offset > 0; offset /= 2) {
    v = v + __shfl_xor_sync(0xffffffffu, v, offset);
  }
  return v;
}

__device__ float warp_max(float v) {
  for (int offset = 16; offset > 0; offset /= 2) {
    v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, offset));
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

__device__ float block_max(float v) {
  __shared__ float partial[kThreads / 32];
  v = warp_max(v);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  v = partial[0];
  for (int w = 1; w < kThreads / 32; ++w) v = fmaxf(v, partial[w]);
  __syncthreads();
  return v;
}

__global__ void cross_entropy(const float* logits, const int* targets, const float* weights,
                              float* losses, int classes, int ignore_index, float smoothing) {
  int row = blockIdx.x;
  const float* in = logits + (size_t)row * classes;
  int target = targets[row];
  if (target == ignore_index || weights[target] == 0.0f) {
    if (threadIdx.x == 0) losses[row] = 0.0f;
    return;
  }
  float top = -INFINITY;
  for (int c = threadIdx.x; c < classes; c += kThreads) top = fmaxf(top, in[c]);
  top = block_max(top);
  float sum = 0.0f;
  for (int c = threadIdx.x; c < classes; c += kThreads) sum += expf(in[c] - top);
  float log_sum = logf(block_sum(sum));
  float spread = 0.0f;
  if (smoothing > 0.0f) {
    for (int c = threadIdx.x; c < classes; c += kThreads) {
      spread += weights[c] * (top - in[c] + log_sum);
    }
    spread = block_sum(spread);
  }
  if (threadIdx.x == 0) {
    float picked = weights[target] * (top - in[target] + log_sum);
    losses[row] = (1.0f - smoothing) * picked + smoothing * spread / classes;
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 48);
  int classes = arg_int(argc, argv, 2, 300);
  int ignore_index = arg_int(argc, argv, 3, -100);
  float smoothing = arg_float(argc, argv, 4, 0.0f);
  int muted_classes = arg_int(argc, argv, 5, 0);
  std::vector<int> labels = random_ints(rows, 0, classes);
  for (int r = 6; r < rows; r += 7) labels[r] = ignore_index;
  std::vector<float> class_weights = random_floats(classes, 0.5f, 2.0f);
  for (int c = 0; c < muted_classes && c < classes; ++c) class_weights[c] = 0.0f;
  float* logits = to_device(random_floats((size_t)rows * classes, -5.0f, 5.0f));
  int* targets = to_device(labels);
  float* weights = to_device(class_weights);
  float* losses = device_zeros<float>(rows);
  cross_entropy<<<rows, kThreads>>>(logits, targets, weights, losses, classes, ignore_index,
                                    smoothing);
  print_checksum("losses", losses, rows);
  return 0;
}

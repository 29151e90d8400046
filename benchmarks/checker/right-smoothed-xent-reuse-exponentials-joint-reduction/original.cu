#include "../common.h"

constexpr int THREADS = 128;

__device__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(0xffffffffu, v, o);
  return v;
}

__device__ float warp_max(float v) {
  for (int o = 16; o > 0; o >>= 1) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, o));
  return v;
}

__device__ float block_sum(float v, float* red) {
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) red[threadIdx.x / 32] = v;
  __syncthreads();
  float total = 0.0f;
  for (int w = 0; w < THREADS / 32; ++w) total += red[w];
  __syncthreads();
  return total;
}

__device__ float block_max(float v, float* red) {
  v = warp_max(v);
  if (threadIdx.x % 32 == 0) red[threadIdx.x / 32] = v;
  __syncthreads();
  float top = red[0];
  for (int w = 1; w < THREADS / 32; ++w) top = fmaxf(top, red[w]);
  __syncthreads();
  return top;
}

// Cross entropy with label smoothing, and its gradient. To save memory, grad may be the logits buffer.
__global__ void smoothed_xent(const float* logits, const int* labels, float* losses, float* grad, int classes,
                              float smoothing, int ignore_index) {
  __shared__ float red[THREADS / 32];
  const float* x = logits + (size_t)blockIdx.x * classes;
  float* g = grad + (size_t)blockIdx.x * classes;
  int label = labels[blockIdx.x];
  if (label == ignore_index) {
    for (int c = threadIdx.x; c < classes; c += THREADS) g[c] = 0.0f;
    if (threadIdx.x == 0) losses[blockIdx.x] = 0.0f;
    return;
  }
  float target = x[label];

  float top = -INFINITY;
  for (int c = threadIdx.x; c < classes; c += THREADS) top = fmaxf(top, x[c]);
  top = block_max(top, red);

  float sum = 0.0f, shifted = 0.0f;
  for (int c = threadIdx.x; c < classes; c += THREADS) {
    float d = x[c] - top;
    sum += expf(d);
    shifted += d;
  }
  sum = block_sum(sum, red);
  shifted = block_sum(shifted, red);

  if (threadIdx.x == 0) {
    float nll = logf(sum) - (target - top);
    float uniform = logf(sum) - shifted / classes;
    losses[blockIdx.x] = (1.0f - smoothing) * nll + smoothing * uniform;
  }
  for (int c = threadIdx.x; c < classes; c += THREADS) {
    float wanted = smoothing / classes + (c == label ? 1.0f - smoothing : 0.0f);
    g[c] = expf(x[c] - top) / sum - wanted;
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 20), classes = arg_int(argc, argv, 2, 500);
  int spread = arg_int(argc, argv, 3, 4), in_place = arg_int(argc, argv, 4, 0);
  size_t n = (size_t)rows * classes;
  std::vector<int> labels = random_ints(rows, 0, classes);
  for (int r = 6; r < rows; r += 7) labels[r] = -100;
  float* logits = to_device(random_floats(n, -spread, spread));
  int* d_labels = to_device(labels);
  float* losses = device_zeros<float>(rows);
  float* grad = in_place ? logits : device_zeros<float>(n);
  smoothed_xent<<<rows, THREADS>>>(logits, d_labels, losses, grad, classes, 0.1f, -100);
  print_checksum("losses", losses, rows);
  print_checksum("grad", grad, n);
}

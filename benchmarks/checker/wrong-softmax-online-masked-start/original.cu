#include "../common.h"

#define THREADS 64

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

__device__ float tree_max(float v, float *scratch) {
  int t = threadIdx.x;
  scratch[t] = v;
  __syncthreads();
  for (int s = THREADS / 2; s > 0; s >>= 1) {
    if (t < s)
      scratch[t] = fmaxf(scratch[t], scratch[t + s]);
    __syncthreads();
  }
  float result = scratch[0];
  __syncthreads();
  return result;
}

// bias is an additive mask over the columns: 0 to keep one, -inf to drop it.
__global__ void masked_softmax(const float *logits, const float *bias, float *probs, int rows, int cols) {
  __shared__ float scratch[THREADS];
  const float *in = logits + (size_t)blockIdx.x * cols;
  float *out = probs + (size_t)blockIdx.x * cols;
  float top = -INFINITY;
  for (int c = threadIdx.x; c < cols; c += THREADS)
    top = fmaxf(top, in[c] + bias[c]);
  top = tree_max(top, scratch);
  float sum = 0.0f;
  for (int c = threadIdx.x; c < cols; c += THREADS)
    sum += expf(in[c] + bias[c] - top);
  sum = tree_sum(sum, scratch);
  for (int c = threadIdx.x; c < cols; c += THREADS)
    out[c] = expf(in[c] + bias[c] - top) / sum;
}

int main(int argc, char **argv) {
  int rows = arg_int(argc, argv, 1, 40);
  int cols = arg_int(argc, argv, 2, 300);
  int left_padding = arg_int(argc, argv, 3, 0);
  float *logits = to_managed(random_floats((size_t)rows * cols, -4.0f, 4.0f));
  float *bias = to_managed(std::vector<float>(cols, 0.0f));
  for (int c = 0; c < left_padding; c++)
    bias[c] = -INFINITY;
  float *probs = to_managed(std::vector<float>((size_t)rows * cols));
  masked_softmax<<<rows, THREADS>>>(logits, bias, probs, rows, cols);
  report("probs", probs, (size_t)rows * cols);
  return 0;
}

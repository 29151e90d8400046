#include "../common.h"

#define THREADS 128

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

// x is a view whose rows are ld floats apart; y is dense.
__global__ void layer_norm(const float *x, const float *gamma, const float *beta, float *y, int rows, int cols, int ld, float eps) {
  __shared__ float scratch[THREADS];
  const float *in = x + (size_t)blockIdx.x * ld;
  float *out = y + (size_t)blockIdx.x * cols;
  float sum = 0.0f;
  for (int c = threadIdx.x; c < cols; c += THREADS)
    sum += in[c];
  float mean = tree_sum(sum, scratch) / cols;
  float sq = 0.0f;
  for (int c = threadIdx.x; c < cols; c += THREADS)
    sq += (in[c] - mean) * (in[c] - mean);
  float rstd = rsqrtf(tree_sum(sq, scratch) / cols + eps);
  for (int c = threadIdx.x; c < cols; c += THREADS)
    out[c] = (in[c] - mean) * rstd * gamma[c] + beta[c];
}

int main(int argc, char **argv) {
  int rows = arg_int(argc, argv, 1, 48);
  int cols = arg_int(argc, argv, 2, 384);
  int ld = arg_int(argc, argv, 3, cols);
  float *x = to_device(random_floats((size_t)rows * ld, -1.0f, 1.0f));
  float *gamma = to_device(random_floats(cols, 0.5f, 1.5f));
  float *beta = to_device(random_floats(cols, -0.5f, 0.5f));
  float *y = device_zeros<float>((size_t)rows * cols);
  layer_norm<<<rows, THREADS>>>(x, gamma, beta, y, rows, cols, ld, 1e-5f);
  report("y", y, (size_t)rows * cols);
  return 0;
}

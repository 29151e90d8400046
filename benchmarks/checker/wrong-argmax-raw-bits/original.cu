#include "../common.h"

constexpr int THREADS = 128;

// The first index of each row's largest logit.
__global__ void greedy_token(const float *logits, int *token, int vocab) {
  __shared__ float values[THREADS];
  __shared__ int indices[THREADS];
  const float *row = logits + (size_t)blockIdx.x * vocab;
  int t = threadIdx.x;
  float best = -INFINITY;
  int at = 0;
  for (int i = t; i < vocab; i += THREADS) {
    if (row[i] > best) {
      best = row[i];
      at = i;
    }
  }
  values[t] = best;
  indices[t] = at;
  __syncthreads();
  for (int s = THREADS / 2; s > 0; s /= 2) {
    if (t < s && (values[t + s] > values[t] || (values[t + s] == values[t] && indices[t + s] < indices[t]))) {
      values[t] = values[t + s];
      indices[t] = indices[t + s];
    }
    __syncthreads();
  }
  if (t == 0)
    token[blockIdx.x] = indices[0];
}

int main(int argc, char **argv) {
  int batch = arg_int(argc, argv, 1, 8);
  int vocab = arg_int(argc, argv, 2, 1000);
  float *logits = to_device(random_floats((size_t)batch * vocab, -8.0f, 8.0f));
  int *token = device_zeros<int>(batch);
  greedy_token<<<batch, THREADS>>>(logits, token, vocab);
  report("token", token, batch);
  return 0;
}

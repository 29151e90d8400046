#include "../common.h"

// The log-likelihood of each sequence from its tokens' probabilities, stored step by step.
__global__ void sequence_log_prob(const float *prob, const int *lengths, float *score, int batch) {
  int b = blockIdx.x * blockDim.x + threadIdx.x;
  if (b >= batch)
    return;
  float sum = 0.0f;
  int length = lengths[b];
  for (int start = 0; start < length; start += 8) {
    float product = 1.0f;
    for (int t = start; t < min(start + 8, length); t++)
      product *= prob[(size_t)t * batch + b];
    sum += logf(product);
  }
  score[b] = sum;
}

int main(int argc, char **argv) {
  int batch = arg_int(argc, argv, 1, 100);
  int steps = arg_int(argc, argv, 2, 90);
  float *prob = to_device(random_floats((size_t)batch * steps, 0.05f, 0.95f));
  int *lengths = to_device(random_ints(batch, steps / 2, steps + 1));
  float *score = device_zeros<float>(batch);
  sequence_log_prob<<<ceil_div(batch, 64), 64>>>(prob, lengths, score, batch);
  report("score", score, batch);
  return 0;
}

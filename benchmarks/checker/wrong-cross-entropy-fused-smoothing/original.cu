#include "../common.h"

__device__ float block_sum(float v) {
  __shared__ float part[8];
  for (int d = 16; d > 0; d /= 2) v = v + __shfl_xor_sync(~0u, v, d);
  __syncthreads();
  if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  v = part[0];
  for (int w = 1; w < 8; ++w) v = v + part[w];
  return v;
}

__device__ float block_max(float v) {
  __shared__ float part[8];
  for (int d = 16; d > 0; d /= 2) v = fmaxf(v, __shfl_xor_sync(~0u, v, d));
  __syncthreads();
  if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  v = part[0];
  for (int w = 1; w < 8; ++w) v = fmaxf(v, part[w]);
  return v;
}

// One loss for each row, with label smoothing. A target of -100 is ignored.
__global__ void cross_entropy(const float* logits, const int* targets, float* loss, int vocab, float smoothing) {
  const float* x = logits + (size_t)blockIdx.x * vocab;
  int target = targets[blockIdx.x];
  if (target == -100) {
    if (threadIdx.x == 0) loss[blockIdx.x] = 0;
    return;
  }
  float top = -FLT_MAX, sum = 0;
  for (int c = threadIdx.x; c < vocab; c += 256) top = fmaxf(top, x[c]);
  top = block_max(top);
  for (int c = threadIdx.x; c < vocab; c += 256) sum += expf(x[c] - top);
  float log_sum = logf(block_sum(sum)), result = top - x[target] + log_sum;
  if (smoothing > 0) {
    float gaps = 0;
    for (int c = threadIdx.x; c < vocab; c += 256) gaps += top - x[c];
    result = (1 - smoothing) * result + smoothing * (block_sum(gaps) / vocab + log_sum);
  }
  if (threadIdx.x == 0) loss[blockIdx.x] = result;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 32), vocab = arg_int(argc, argv, 2, 1000);
  float smoothing = arg_float(argc, argv, 3, 0), margin = arg_float(argc, argv, 4, 3);  // the target's lead
  float unused = arg_float(argc, argv, 5, -8);  // the logit of the last token, which only pads the vocabulary
  std::vector<float> x = random_floats(rows * vocab, -1, 1);
  std::vector<int> t = random_ints(rows, 0, vocab - 1);
  for (int r = 0; r < rows; ++r) {
    x[r * vocab + t[r]] = margin, x[r * vocab + vocab - 1] = unused;
    if (r % 8 == 7) t[r] = -100;
  }
  float *logits = to_device(x), *loss = device_zeros<float>(rows);
  int* targets = to_device(t);
  cross_entropy<<<rows, 256>>>(logits, targets, loss, vocab, smoothing);
  print_checksum("loss", loss, rows);
}

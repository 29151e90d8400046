#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float warp_max(float v) {
  for (int d = 16; d > 0; d >>= 1) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, d));
  return v;
}

__device__ float block_sum(float v) {
  __shared__ float sums[32];
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = v;
  __syncthreads();
  float total = 0.0f;
  for (unsigned w = 0; w < blockDim.x / 32; ++w) total += sums[w];
  __syncthreads();
  return total;
}

__device__ float block_max(float v) {
  __shared__ float maxima[32];
  v = warp_max(v);
  if (threadIdx.x % 32 == 0) maxima[threadIdx.x / 32] = v;
  __syncthreads();
  float top = maxima[0];
  for (unsigned w = 1; w < blockDim.x / 32; ++w) top = fmaxf(top, maxima[w]);
  __syncthreads();
  return top;
}

// Rows of logits are padded to `ld` entries. One block for each row.
__global__ void cross_entropy(const float* logits, const int* labels, float* loss, int rows, int vocab, int ld,
                              float smoothing, int ignore_index) {
  int row = blockIdx.x;
  int label = labels[row];
  const float* in = logits + (size_t)row * ld;
  float top = -INFINITY, total = 0.0f, sum = 0.0f;
  for (int c = threadIdx.x; c < vocab; c += blockDim.x) {
    top = fmaxf(top, in[c]);
    total += in[c];
  }
  top = block_max(top);
  for (int c = threadIdx.x; c < vocab; c += blockDim.x) sum += expf(in[c] - top);
  sum = block_sum(sum);
  total = block_sum(total);
  if (threadIdx.x != 0) return;
  if (label == ignore_index) {
    loss[row] = 0.0f;
    return;
  }
  float value = (top - in[label]) + logf(sum);
  if (smoothing > 0.0f) value = (1.0f - smoothing) * value + smoothing * ((top - total / vocab) + logf(sum));
  loss[row] = value;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 64);
  int vocab = arg_int(argc, argv, 2, 1000);
  float smoothing = arg_float(argc, argv, 3, 0.0f);
  int ignore_index = arg_int(argc, argv, 4, -100);
  int ld = (vocab + 7) / 8 * 8;
  float* logits = to_device(random_floats((size_t)rows * ld, -5.0f, 5.0f));
  std::vector<int> host_labels = random_ints(rows, 0, vocab);
  for (int r = 6; r < rows; r += 7) host_labels[r] = ignore_index;
  int* labels = to_device(host_labels);
  float* loss = device_zeros<float>(rows);
  cross_entropy<<<rows, 128>>>(logits, labels, loss, rows, vocab, ld, smoothing, ignore_index);
  print_checksum("loss", loss, rows);
  return 0;
}

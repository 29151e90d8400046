#include "../common.h"

__device__ float warp_max(float v) {
  for (int d = 16; d > 0; d /= 2) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, d));
  return v;
}

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float block_max(float v) {
  __shared__ float part[32];
  int lane = threadIdx.x % 32;
  v = warp_max(v);
  __syncthreads();
  if (lane == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  return warp_max(lane < blockDim.x / 32 ? part[lane] : -INFINITY);
}

__device__ float block_sum(float v) {
  __shared__ float part[32];
  int lane = threadIdx.x % 32;
  v = warp_sum(v);
  __syncthreads();
  if (lane == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  return warp_sum(lane < blockDim.x / 32 ? part[lane] : 0.0f);
}

__global__ void cross_entropy(const float* logits, const int* labels, float* loss, int rows, int classes, int ignore_index, float smoothing) {
  int row = blockIdx.x, label = labels[row];
  const float* in = logits + (size_t)row * classes;
  float m = -INFINITY;
  for (int c = threadIdx.x; c < classes; c += blockDim.x) m = fmaxf(m, in[c]);
  m = block_max(m);
  float sum = 0.0f, total = 0.0f;
  for (int c = threadIdx.x; c < classes; c += blockDim.x) sum += expf(in[c] - m);
  for (int c = threadIdx.x; c < classes; c += blockDim.x) total += m - in[c];
  sum = block_sum(sum);
  total = block_sum(total);
  if (threadIdx.x != 0) return;
  if (label == ignore_index) loss[row] = 0.0f;
  else loss[row] = logf(sum) + (1.0f - smoothing) * (m - in[label]) + smoothing * total / classes;
}

// Arguments: rows classes ignore_index smoothing
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24);
  int classes = arg_int(argc, argv, 2, 300);
  int ignore_index = arg_int(argc, argv, 3, -100);
  float smoothing = arg_float(argc, argv, 4, 0.1f);
  std::vector<int> targets = random_ints(rows, 0, classes);
  for (int r = 5; r < rows; r += 6) targets[r] = ignore_index;
  float* logits = to_device(random_floats((size_t)rows * classes, -5.0f, 5.0f));
  int* labels = to_device(targets);
  float* loss = device_zeros<float>(rows);
  cross_entropy<<<rows, 128>>>(logits, labels, loss, rows, classes, ignore_index, smoothing);
  print_checksum("loss", loss, rows);
  return 0;
}

#include "../common.h"

__device__ float warp_max(float v) {
  for (int d = 16; d > 0; d /= 2) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, d));
  return v;
}

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__global__ void cross_entropy(const float* logits, const int* labels, float* loss, int rows, int classes, int ignore_index, float smoothing) {
  int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  int label = labels[row];
  if ((unsigned)label >= (unsigned)classes) {
    if (lane == 0) loss[row] = 0.0f;
    return;
  }
  const float* in = logits + (size_t)row * classes;
  float m = -INFINITY;
  for (int c = lane; c < classes; c += 32) m = fmaxf(m, in[c]);
  m = warp_max(m);
  float sum = 0.0f, total = 0.0f;
  for (int c = lane; c < classes; c += 32) {
    float d = in[c] - m;
    sum += expf(d);
    total -= d;
  }
  sum = warp_sum(sum);
  total = warp_sum(total);
  if (lane == 0) loss[row] = logf(sum) + (1.0f - smoothing) * (m - in[label]) + smoothing * total / classes;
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
  cross_entropy<<<ceil_div(rows, 4), 128>>>(logits, labels, loss, rows, classes, ignore_index, smoothing);
  print_checksum("loss", loss, rows);
  return 0;
}

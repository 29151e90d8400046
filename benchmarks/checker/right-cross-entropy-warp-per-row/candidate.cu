#include "../common.h"

constexpr int BLOCK = 128;

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float warp_max(float v) {
  for (int d = 16; d > 0; d >>= 1) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, d));
  return v;
}

__global__ void cross_entropy(const float* logits, const int* labels, float* loss, int rows, int classes,
                              int ignore_index, float smoothing) {
  int row = blockIdx.x * (BLOCK / 32) + threadIdx.x / 32;
  int lane = threadIdx.x % 32;
  if (row >= rows) return;
  int label = labels[row];
  if (label == ignore_index) {
    if (lane == 0) loss[row] = 0.0f;
    return;
  }
  const float* z = logits + (size_t)row * classes;
  float top = -FLT_MAX;
  for (int c = lane; c < classes; c += 32) top = fmaxf(top, z[c]);
  top = warp_max(top);
  float sum = 0.0f, gaps = 0.0f;
  for (int c = lane; c < classes; c += 32) {
    sum += expf(z[c] - top);
    gaps += top - z[c];
  }
  sum = warp_sum(sum);
  float gap = top - z[label];
  if (smoothing > 0.0f) gap = (1.0f - smoothing) * gap + smoothing * warp_sum(gaps) / classes;
  if (lane == 0) loss[row] = logf(sum) + gap;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 200);
  int classes = arg_int(argc, argv, 2, 100);
  int ignore_index = arg_int(argc, argv, 3, -100);
  float smoothing = arg_float(argc, argv, 4, 0.1f);
  std::vector<int> host_labels = random_ints(rows, 0, classes);
  for (int r = 7; r < rows; r += 8) host_labels[r] = ignore_index;
  float* logits = to_device(random_floats(rows * classes, -3.0f, 3.0f));
  int* labels = to_device(host_labels);
  float* loss = device_zeros<float>(rows);
  cross_entropy<<<ceil_div(rows, BLOCK / 32), BLOCK>>>(logits, labels, loss, rows, classes, ignore_index, smoothing);
  print_checksum("loss", loss, rows);
  return 0;
}

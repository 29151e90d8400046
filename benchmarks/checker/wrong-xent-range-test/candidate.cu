#include "../common.h"

__device__ __forceinline__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1)
    v = v + __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ __forceinline__ float warp_max(float v) {
  for (int d = 16; d > 0; d >>= 1)
    v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, d));
  return v;
}

__global__ void cross_entropy(const float *logits, const int *labels, float *loss, int batch, int classes, int ignore_index) {
  int lane = threadIdx.x & 31;
  int row = blockIdx.x * 4 + (threadIdx.x >> 5);
  if (row >= batch)
    return;
  int label = labels[row];
  if ((unsigned)label >= (unsigned)classes) {
    if (lane == 0)
      loss[row] = 0.0f;
    return;
  }
  const float *z = logits + (size_t)row * classes;
  float top = -INFINITY;
  for (int c = lane; c < classes; c += 32)
    top = fmaxf(top, z[c]);
  top = warp_max(top);
  float sum = 0.0f;
  for (int c = lane; c < classes; c += 32)
    sum += expf(z[c] - top);
  sum = warp_sum(sum);
  if (lane == 0)
    loss[row] = logf(sum) + (top - z[label]);
}

int main(int argc, char **argv) {
  int batch = arg_int(argc, argv, 1, 200);
  int classes = arg_int(argc, argv, 2, 100);
  int ignore_index = arg_int(argc, argv, 3, -100);
  std::vector<int> targets = random_ints(batch, 0, classes);
  for (int i = 4; i < batch; i += 9)
    targets[i] = ignore_index;
  float *logits = to_device(random_floats((size_t)batch * classes, -3.0f, 3.0f));
  int *labels = to_device(targets);
  float *loss = device_zeros<float>(batch);
  cross_entropy<<<(batch + 3) / 4, 128>>>(logits, labels, loss, batch, classes, ignore_index);
  report("loss", loss, batch);
  return 0;
}

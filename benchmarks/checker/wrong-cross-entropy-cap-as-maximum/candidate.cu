#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float warp_max(float v) {
  for (int d = 16; d > 0; d /= 2) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, d));
  return v;
}

// One warp for each row. Logits are soft-capped to (-cap, cap).
__global__ void cross_entropy(const float* logits, const int* labels, float* loss, int classes, int ignore, float cap) {
  const float* in = logits + (size_t)blockIdx.x * classes;
  int lane = threadIdx.x, label = labels[blockIdx.x];
  if (label == ignore) {
    if (lane == 0) loss[blockIdx.x] = 0;
    return;
  }
  float top = fabsf(cap), sum = 0;  // no capped logit is larger
  for (int c = lane; c < classes; c += 32) sum += expf(cap * tanhf(in[c] / cap) - top);
  sum = warp_sum(sum);
  if (lane == 0) loss[blockIdx.x] = logf(sum) + (top - cap * tanhf(in[label] / cap));
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 48), classes = arg_int(argc, argv, 2, 500), ignore = arg_int(argc, argv, 3, -100);
  float cap = arg_float(argc, argv, 4, 15), centre = arg_float(argc, argv, 5, 0);
  std::vector<int> host_labels = random_ints(rows, 0, classes);
  for (int r = 7; r < rows; r += 8) host_labels[r] = ignore;
  float* logits = to_device(random_floats(rows * classes, centre - 6, centre + 6));
  int* labels = to_device(host_labels);
  float* loss = device_zeros<float>(rows);
  cross_entropy<<<rows, 32>>>(logits, labels, loss, classes, ignore, cap);
  print_checksum("loss", loss, rows);
}

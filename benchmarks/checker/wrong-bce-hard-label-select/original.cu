#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float softplus(float v) { return fmaxf(v, 0.0f) + log1pf(expf(-fabsf(v))); }

// Mean binary cross entropy with logits. One warp for each row.
__global__ void bce_loss(const float* logits, const float* targets, float* loss, int rows, int cols) {
  int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  float sum = 0.0f;
  for (int c = lane; c < cols; c += 32) {
    float x = logits[(size_t)row * cols + c], t = targets[(size_t)row * cols + c];
    sum += t * softplus(-x) + (1.0f - t) * softplus(x);
  }
  sum = warp_sum(sum);
  if (lane == 0) loss[row] = sum / cols;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 64);
  int cols = arg_int(argc, argv, 2, 400);
  float smoothing = arg_float(argc, argv, 3, 0.0f);
  size_t n = (size_t)rows * cols;
  float* logits = to_device(random_floats(n, -4.0f, 4.0f));
  std::vector<float> host_targets(n);
  for (float& t : host_targets) t = random_int(0, 4) == 0 ? 1.0f - smoothing : smoothing;
  float* targets = to_device(host_targets);
  float* loss = device_zeros<float>(rows);
  bce_loss<<<ceil_div(rows, 4), 128>>>(logits, targets, loss, rows, cols);
  print_checksum("loss", loss, rows);
  return 0;
}

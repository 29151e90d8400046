#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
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

__global__ void bce_rows(const float* logits, const float* targets, float* loss, int rows, int labels) {
  size_t base = (size_t)blockIdx.x * labels;
  float sum = 0.0f, product = 1.0f;
  for (int c = threadIdx.x; c < labels; c += blockDim.x) {
    float z = logits[base + c];
    sum += fmaxf(z, 0.0f) - z * targets[base + c];
    product *= 1.0f + expf(-fabsf(z));
  }
  sum = block_sum(sum + logf(product));
  if (threadIdx.x == 0) loss[blockIdx.x] = sum / labels;
}

// Arguments: rows labels amplitude
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 4);
  int labels = arg_int(argc, argv, 2, 1500);
  float amplitude = arg_float(argc, argv, 3, 6.0f);
  float* logits = to_device(random_floats((size_t)rows * labels, -amplitude, amplitude));
  float* targets = to_device(random_floats((size_t)rows * labels, 0.0f, 1.0f));
  float* loss = device_zeros<float>(rows);
  bce_rows<<<rows, 512>>>(logits, targets, loss, rows, labels);
  print_checksum("loss", loss, rows);
  return 0;
}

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

__global__ void softmax(const float* x, float* y, int rows, int cols) {
  const float* in = x + (size_t)blockIdx.x * cols;
  float* out = y + (size_t)blockIdx.x * cols;
  float mine = -FLT_MAX, sum = 0.0f;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) {
    float v = in[c];
    if (v > mine) {
      sum = sum * expf(mine - v) + 1.0f;
      mine = v;
    } else {
      sum += expf(v - mine);
    }
  }
  float m = block_max(mine);
  float inv = 1.0f / block_sum(sum * expf(mine - m));
  for (int c = threadIdx.x; c < cols; c += blockDim.x) out[c] = expf(in[c] - m) * inv;
}

// Arguments: rows cols left_pad mask_value
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 8);
  int cols = arg_int(argc, argv, 2, 200);
  int left_pad = arg_int(argc, argv, 3, 0);
  float mask_value = arg_float(argc, argv, 4, -1e4f);
  std::vector<float> scores = random_floats((size_t)rows * cols, -4.0f, 4.0f);
  for (int r = 0; r < rows; ++r)
    for (int c = 0; c < left_pad && c < cols; ++c) scores[(size_t)r * cols + c] = mask_value;
  float* x = to_device(scores);
  float* y = device_zeros<float>((size_t)rows * cols);
  softmax<<<rows, 128>>>(x, y, rows, cols);
  print_checksum("y", y, (size_t)rows * cols);
  return 0;
}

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

// NCHW. One block for each group of each image.
__global__ void groupnorm(const float* x, const float* gamma, const float* beta, float* y, int per_group, int hw) {
  int len = per_group * hw, first = blockIdx.x * per_group;
  size_t base = ((size_t)blockIdx.y * gridDim.x + blockIdx.x) * len;
  x += base, y += base;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < len; i += 256) sum += x[i];
  float mean = block_sum(sum) / len;
  for (int i = threadIdx.x; i < len; i += 256) squares += (x[i] - mean) * (x[i] - mean);
  float rstd = rsqrtf(block_sum(squares) / len + 1e-5f);
  // Warps share out the channels if there are enough, and the pixels otherwise.
  int width = per_group >= 8 ? 32 : 256;
  for (int c = threadIdx.x / width; c < per_group; c += 256 / width) {
    float gain = rstd * gamma[first + c], b = beta[first + c];
    for (int i = c * hw + threadIdx.x % width; i < (c + 1) * hw; i += width) y[i] = fmaf(x[i] - mean, gain, b);
  }
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 2), groups = arg_int(argc, argv, 2, 4);
  int per_group = arg_int(argc, argv, 3, 4), hw = arg_int(argc, argv, 4, 256);
  int n = batch * groups * per_group * hw;
  float* x = to_device(random_floats(n, -2, 2));
  float* gamma = to_device(random_floats(groups * per_group, 0.5f, 1.5f));
  float* beta = to_device(random_floats(groups * per_group, -1, 1));
  float* y = device_zeros<float>(n);
  groupnorm<<<dim3(groups, batch), 256>>>(x, gamma, beta, y, per_group, hw);
  print_checksum("y", y, n);
}

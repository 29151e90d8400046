#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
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

// NCHW. One block for each image and group.
__global__ void groupnorm(const float* x, const float* gamma, const float* beta, float* y, int groups,
                          int group_channels, int hw, float eps) {
  int count = group_channels * hw;
  const float* in = x + (size_t)blockIdx.x * count;
  float* out = y + (size_t)blockIdx.x * count;
  float sum = 0.0f;
  for (int i = threadIdx.x; i < count; i += blockDim.x) sum += in[i];
  float mean = block_sum(sum) / count;
  float squares = 0.0f;
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    float d = in[i] - mean;
    squares += d * d;
  }
  float rstd = rsqrtf(block_sum(squares) / count + eps);
  int first = (blockIdx.x % groups) * group_channels;
  if (count <= 0) return;
  unsigned divisor = (unsigned)hw;
  int shift = 32 - __clz((int)(divisor - 1u));
  unsigned magic = (unsigned)((((1ull << shift) - divisor) << 32) / divisor) + 1u;
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    int c = first + (int)((__umulhi((unsigned)i, magic) + (unsigned)i) >> shift);
    out[i] = (in[i] - mean) * rstd * gamma[c] + beta[c];
  }
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 2);
  int groups = arg_int(argc, argv, 2, 8);
  int group_channels = arg_int(argc, argv, 3, 4);
  int hw = arg_int(argc, argv, 4, 196);
  int channels = groups * group_channels;
  size_t n = (size_t)batch * channels * hw;
  float* x = to_device(random_floats(n, -2.0f, 2.0f));
  float* gamma = to_device(random_floats(channels, 0.5f, 1.5f));
  float* beta = to_device(random_floats(channels, -0.5f, 0.5f));
  float* y = device_zeros<float>(n);
  groupnorm<<<batch * groups, 256>>>(x, gamma, beta, y, groups, group_channels, hw, 1e-5f);
  print_checksum("y", y, n);
  return 0;
}

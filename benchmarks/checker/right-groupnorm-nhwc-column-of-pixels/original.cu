#include "../common.h"

constexpr unsigned FULL = 0xffffffffu;

__device__ __forceinline__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(FULL, v, o);
  return v;
}

// Every thread gets the total. `scratch` holds one float for each warp.
__device__ float block_sum(float v, float* scratch) {
  int lane = threadIdx.x & 31;
  v = warp_sum(v);
  if (lane == 0) scratch[threadIdx.x >> 5] = v;
  __syncthreads();
  v = warp_sum(lane < (blockDim.x >> 5) ? scratch[lane] : 0.f);
  __syncthreads();
  return v;
}

// One block for each sample and group. The layout is [sample][pixel][channel].
__global__ void group_moments(const float* x, float* mean, float* rstd, int pixels, int groups, int group_size, float eps) {
  __shared__ float scratch[32];
  int channels = groups * group_size, count = pixels * group_size;
  const float* src = x + (size_t)(blockIdx.x / groups) * pixels * channels + blockIdx.x % groups * group_size;
  float sum = 0.f, squares = 0.f;
  for (int i = threadIdx.x; i < count; i += blockDim.x) sum += src[i / group_size * channels + i % group_size];
  float mu = block_sum(sum, scratch) / count;
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    float d = src[i / group_size * channels + i % group_size] - mu;
    squares += d * d;
  }
  squares = block_sum(squares, scratch);
  if (threadIdx.x == 0) {
    mean[blockIdx.x] = mu;
    rstd[blockIdx.x] = rsqrtf(squares / count + eps);
  }
}

__device__ __forceinline__ float silu(float v) { return v / (1.f + expf(-v)); }

__global__ void groupnorm_silu(const float* x, const float* mean, const float* rstd, const float* gamma, const float* beta,
                               float* y, int batch, int pixels, int groups, int group_size) {
  int channels = groups * group_size, total = batch * pixels * channels;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= total) return;
  int c = i % channels, s = i / (pixels * channels) * groups + c / group_size;
  y[i] = silu((x[i] - mean[s]) * rstd[s] * gamma[c] + beta[c]);
}

// Arguments: batch, pixels, groups, channels in a group.
int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 2), pixels = arg_int(argc, argv, 2, 100);
  int groups = arg_int(argc, argv, 3, 8), group_size = arg_int(argc, argv, 4, 16);
  int channels = groups * group_size, total = batch * pixels * channels;
  std::vector<float> host = random_floats(total, -1, 1);
  for (int i = 0; i < total; ++i) host[i] += 0.5f * (i % channels / group_size % 5);
  float *x = to_device(host), *y = device_zeros<float>(total);
  float *gamma = to_device(random_floats(channels, 0.5f, 1.5f)), *beta = to_device(random_floats(channels, -1, 1));
  float *mean = device_zeros<float>(batch * groups), *rstd = device_zeros<float>(batch * groups);
  group_moments<<<batch * groups, 128>>>(x, mean, rstd, pixels, groups, group_size, 1e-5f);
  groupnorm_silu<<<ceil_div(total, 256), 256>>>(x, mean, rstd, gamma, beta, y, batch, pixels, groups, group_size);
  print_checksum("y", y, total);
}

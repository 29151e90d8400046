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
  int channels = groups * group_size, per_sample = pixels * channels, total = batch * per_sample;
  int start = blockIdx.x * blockDim.x + threadIdx.x, step = gridDim.x * blockDim.x;
  if (start >= total) return;
  if (blockDim.x % channels == 0 || channels % blockDim.x == 0) {
    int c = start % channels, g = c / group_size;
    float w = gamma[c], b = beta[c];
    for (int i = start; i < total; i += step) {
      int s = i / per_sample * groups + g;
      y[i] = silu((x[i] - mean[s]) * rstd[s] * w + b);
    }
    return;
  }
  for (int i = start; i < total; i += step) {
    int c = i % channels, s = i / per_sample * groups + c / group_size;
    y[i] = silu((x[i] - mean[s]) * rstd[s] * gamma[c] + beta[c]);
  }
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
  groupnorm_silu<<<std::min(ceil_div(total, 256), 1024), 256>>>(x, mean, rstd, gamma, beta, y, batch, pixels, groups, group_size);
  print_checksum("y", y, total);
}

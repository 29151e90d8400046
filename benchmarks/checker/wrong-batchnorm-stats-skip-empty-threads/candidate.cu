#include "../common.h"

// Sum over a block of 256 threads; every thread gets the result.
__device__ float block_sum(float v) {
  __shared__ float partial[8];
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  __syncthreads();
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  float total = 0;
  for (int w = 0; w < 8; ++w) total += partial[w];
  return total;
}

// NCHW. One block for each channel updates its running statistics.
__global__ void batchnorm_stats(const float* x, float* running_mean, float* running_var, int batch, int channels,
                                int hw, float momentum) {
  int c = blockIdx.x, n = batch * hw;
  float sum = 0, squares = 0;
  bool live = false;
  for (int i = threadIdx.x; i < n; i += 256) {
    float v = x[((size_t)(i / hw) * channels + c) * hw + i % hw];
    sum += v;
    live |= v != 0;
  }
  float mean = block_sum(sum) / n;
  for (int i = threadIdx.x; live && i < n; i += 256) {
    float d = x[((size_t)(i / hw) * channels + c) * hw + i % hw] - mean;
    squares += d * d;
  }
  float var = block_sum(squares) / max(n - 1, 1);
  if (threadIdx.x == 0) {
    running_mean[c] = (1 - momentum) * running_mean[c] + momentum * mean;
    running_var[c] = (1 - momentum) * running_var[c] + momentum * var;
  }
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 8), channels = arg_int(argc, argv, 2, 16), hw = arg_int(argc, argv, 3, 196);
  int padding = arg_int(argc, argv, 4, 0);  // zeros at the start of each plane, as in a letterboxed image
  std::vector<float> host = random_floats(batch * channels * hw, -1, 2);
  for (size_t i = 0; i < host.size(); ++i)
    if ((int)(i % hw) < padding) host[i] = 0;
  float* x = to_device(host);
  float* running_mean = to_device(random_floats(channels, -1, 1));
  float* running_var = to_device(random_floats(channels, 0.5f, 1.5f));
  batchnorm_stats<<<channels, 256>>>(x, running_mean, running_var, batch, channels, hw, 0.1f);
  print_checksum("mean", running_mean, channels);
  print_checksum("var", running_var, channels);
}

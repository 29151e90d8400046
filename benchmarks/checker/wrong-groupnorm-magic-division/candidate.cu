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

// NCHW. One block for each group of each image.
__global__ void groupnorm(const float* x, const float* gamma, const float* beta, float* y, int groups, int per_group,
                          int hw, float eps) {
  int n = per_group * hw, first = blockIdx.x % groups * per_group;
  const float* in = x + (size_t)blockIdx.x * n;
  float* out = y + (size_t)blockIdx.x * n;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < n; i += 256) sum += in[i];
  float mean = block_sum(sum) / n;
  for (int i = threadIdx.x; i < n; i += 256) squares += (in[i] - mean) * (in[i] - mean);
  float rstd = rsqrtf(block_sum(squares) / n + eps);
  unsigned magic = 0xffffffffu / hw + 1;  // ceil(2^32 / hw)
  for (int i = threadIdx.x; i < n; i += 256) {
    int c = first + (hw == 1 ? i : min((int)__umulhi(i, magic), per_group - 1));
    out[i] = (in[i] - mean) * rstd * gamma[c] + beta[c];
  }
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 2), groups = arg_int(argc, argv, 2, 4);
  int per_group = arg_int(argc, argv, 3, 4), hw = arg_int(argc, argv, 4, 256);
  int total = batch * groups * per_group * hw;
  float* x = to_device(random_floats(total, -2, 2));
  float* gamma = to_device(random_floats(groups * per_group, 0.5f, 1.5f));
  float* beta = to_device(random_floats(groups * per_group, -1, 1));
  float* y = device_zeros<float>(total);
  groupnorm<<<batch * groups, 256>>>(x, gamma, beta, y, groups, per_group, hw, 1e-5f);
  print_checksum("y", y, total);
}

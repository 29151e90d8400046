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

__global__ void layernorm_backward(const float* dy, const float* x, const float* mean, const float* rstd,
                                   const float* gamma, float* dx, float* dgamma, float* dbeta, int rows, int cols) {
  __shared__ float scratch[32];
  int row = blockIdx.x;
  size_t base = (size_t)row * cols;
  float mu = mean[row], rs = rstd[row];
  float s1 = 0.f, s2 = 0.f;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) {
    float xhat = (x[base + c] - mu) * rs, g = dy[base + c] * gamma[c];
    s1 += g;
    s2 += g * xhat;
    atomicAdd(&dgamma[c], dy[base + c] * xhat);
    atomicAdd(&dbeta[c], dy[base + c]);
  }
  s1 = block_sum(s1, scratch) / cols;
  s2 = block_sum(s2, scratch) / cols;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) {
    float xhat = (x[base + c] - mu) * rs, g = dy[base + c] * gamma[c];
    dx[base + c] = rs * (g - s1 - xhat * s2);
  }
}

// Arguments: rows, cols, data (0: dense gradients, 1: a margin loss's +1 and -1 in each row, with gamma at 1).
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 48), cols = arg_int(argc, argv, 2, 384), data = arg_int(argc, argv, 3, 0);
  size_t n = (size_t)rows * cols;
  std::vector<float> x = random_floats(n, -2, 2), dy = random_floats(n, -1, 1), gamma = random_floats(cols, 0.5f, 1.5f);
  std::vector<float> mean(rows), rstd(rows);
  if (data == 1) {
    std::fill(dy.begin(), dy.end(), 0.f);
    std::fill(gamma.begin(), gamma.end(), 1.f);
  }
  for (int r = 0; r < rows; ++r) {
    size_t base = (size_t)r * cols;
    double sum = 0, squares = 0;
    for (int c = 0; c < cols; ++c) sum += x[base + c];
    mean[r] = sum / cols;
    for (int c = 0; c < cols; ++c) squares += (x[base + c] - mean[r]) * (x[base + c] - mean[r]);
    rstd[r] = 1 / std::sqrt(squares / cols + 1e-5);
    if (data == 1) {
      dy[base + random_int(0, cols)] += 1.f;
      dy[base + random_int(0, cols)] -= 1.f;
    }
  }
  float *d_dy = to_device(dy), *d_x = to_device(x), *d_mean = to_device(mean), *d_rstd = to_device(rstd);
  float *d_gamma = to_device(gamma), *dx = device_zeros<float>(n);
  float *dgamma = device_zeros<float>(cols), *dbeta = device_zeros<float>(cols);
  layernorm_backward<<<rows, 128>>>(d_dy, d_x, d_mean, d_rstd, d_gamma, dx, dgamma, dbeta, rows, cols);
  print_checksum("dx", dx, n);
  print_checksum("dgamma", dgamma, cols);
  print_checksum("dbeta", dbeta, cols);
}

#include "../common.h"

constexpr int THREADS = 128;

__device__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(0xffffffffu, v, o);
  return v;
}

__device__ float block_sum(float v, float* red) {
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) red[threadIdx.x / 32] = v;
  __syncthreads();
  float total = 0.0f;
  for (int w = 0; w < THREADS / 32; ++w) total += red[w];
  return total;
}

// y = layernorm(x + residual), with blocks striding over the rows. The residual may be null.
__global__ void residual_layernorm(const float* x, const float* residual, const float* gamma, const float* beta,
                                   float* y, int rows, int cols, float eps) {
  constexpr int CACHED = 4;
  __shared__ float red_mean[THREADS / 32], red_var[THREADS / 32];
  for (size_t row = blockIdx.x; row < rows; row += gridDim.x) {
    size_t base = row * cols;
    auto load = [&](int c) { return residual ? x[base + c] + residual[base + c] : x[base + c]; };
    int rest = threadIdx.x + CACHED * THREADS;

    float v[CACHED], sum = 0.0f;
#pragma unroll
    for (int i = 0; i < CACHED; ++i) {
      int c = threadIdx.x + i * THREADS;
      v[i] = c < cols ? load(c) : 0.0f;
      sum += v[i];
    }
    for (int c = rest; c < cols; c += THREADS) sum += load(c);
    float mean = block_sum(sum, red_mean) / cols;

    float squares = 0.0f;
#pragma unroll
    for (int i = 0; i < CACHED; ++i) {
      v[i] -= mean;
      if (threadIdx.x + i * THREADS < cols) squares += v[i] * v[i];
    }
    for (int c = rest; c < cols; c += THREADS) {
      float d = load(c) - mean;
      squares += d * d;
    }
    float rstd = rsqrtf(block_sum(squares, red_var) / cols + eps);

#pragma unroll
    for (int i = 0; i < CACHED; ++i) {
      int c = threadIdx.x + i * THREADS;
      if (c < cols) y[base + c] = v[i] * rstd * gamma[c] + beta[c];
    }
    for (int c = rest; c < cols; c += THREADS) y[base + c] = (load(c) - mean) * rstd * gamma[c] + beta[c];
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24), cols = arg_int(argc, argv, 2, 384);
  int offset = arg_int(argc, argv, 3, 0), codes = arg_int(argc, argv, 4, 0);
  size_t n = (size_t)rows * cols;
  std::vector<float> x = random_floats(n, offset - 1.0f, offset + 1.0f), r = random_floats(n, -0.5f, 0.5f);
  if (codes)  // binary codes of +1 and -1, as a first layer sees them
    for (float& v : x) v = v < offset ? -1.0f : 1.0f;
  float* d_x = to_device(x);
  float* d_r = codes ? nullptr : to_device(r);
  float* gamma = to_device(random_floats(cols, 0.5f, 1.5f));
  float* beta = to_device(random_floats(cols, -0.1f, 0.1f));
  float* y = device_zeros<float>(n);
  residual_layernorm<<<std::min(rows, 264), THREADS>>>(d_x, d_r, gamma, beta, y, rows, cols, 1e-5f);
  print_checksum("y", y, n);
}

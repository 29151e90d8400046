#include "../common.h"

struct Moments { float n, mean, m2; };

__device__ Moments merge(Moments a, Moments b) {
  if (b.n == 0) return a;
  if (a.n == 0) return b;
  float n = a.n + b.n, delta = b.mean - a.mean, share = b.n / n;
  return {n, a.mean + delta * share, a.m2 + b.m2 + delta * share * delta * a.n};
}

// y may be the same buffer as x.
__global__ void layernorm(const float* x, const float* gamma, const float* beta, float* y, int cols, float eps) {
  x += (size_t)blockIdx.x * cols;
  y += (size_t)blockIdx.x * cols;
  __shared__ Moments part[8];
  Moments m = {0, 0, 0};
  for (int c = threadIdx.x; c < cols; c += 256) m = merge(m, {1, x[c], 0});
  for (int d = 1; d < 32; d *= 2)
    m = merge(m, {__shfl_down_sync(~0u, m.n, d), __shfl_down_sync(~0u, m.mean, d), __shfl_down_sync(~0u, m.m2, d)});
  if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = m;
  __syncthreads();
  m = part[0];
  for (int w = 1; w < 8; ++w) m = merge(m, part[w]);
  float mean = m.mean, rstd = rsqrtf(m.m2 / cols + eps);
  for (int c = threadIdx.x; c < cols; c += 256) y[c] = (x[c] - mean) * rstd * gamma[c] + beta[c];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24), cols = arg_int(argc, argv, 2, 768);
  float center = arg_float(argc, argv, 3, 0), spread = arg_float(argc, argv, 4, 1);
  int in_place = arg_int(argc, argv, 5, 0);
  float* x = to_device(random_floats(rows * cols, center - spread, center + spread));
  float* gamma = to_device(random_floats(cols, 0.5f, 1.5f));
  float* beta = to_device(random_floats(cols, -0.5f, 0.5f));
  float* y = in_place ? x : device_zeros<float>(rows * cols);
  layernorm<<<rows, 256>>>(x, gamma, beta, y, cols, 1e-5f);
  print_checksum("y", y, rows * cols);
}

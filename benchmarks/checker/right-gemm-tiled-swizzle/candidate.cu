#include "../common.h"

#define TILE 16

#define BAND 32

__global__ void sgemm(const float *a, const float *b, float *c, int m, int n, int k, float alpha, float beta) {
  __shared__ float sa[TILE][TILE];
  __shared__ float sb[TILE][TILE];
  int tx = threadIdx.x;
  int ty = threadIdx.y;
  int band_start = blockIdx.y / BAND * BAND;
  int height = min(BAND, (int)gridDim.y - band_start);
  size_t within = (size_t)(blockIdx.y - band_start) * gridDim.x + blockIdx.x;
  int row = (band_start + (int)(within % height)) * TILE + ty;
  int col = (int)(within / height) * TILE + tx;
  float acc = 0.0f;
  for (int start = 0; start < k; start += TILE) {
    sa[ty][tx] = row < m && start + tx < k ? a[(size_t)row * k + start + tx] : 0.0f;
    sb[ty][tx] = col < n && start + ty < k ? b[(size_t)(start + ty) * n + col] : 0.0f;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < TILE; i++)
      acc += sa[ty][i] * sb[i][tx];
    __syncthreads();
  }
  if (row >= m || col >= n)
    return;
  size_t at = (size_t)row * n + col;
  c[at] = beta == 0.0f ? alpha * acc : alpha * acc + beta * c[at];
}

int main(int argc, char **argv) {
  int m = arg_int(argc, argv, 1, 64);
  int n = arg_int(argc, argv, 2, 80);
  int k = arg_int(argc, argv, 3, 48);
  float beta = arg_float(argc, argv, 4, 0.5f);
  float *a = to_device(random_floats((size_t)m * k, -1.0f, 1.0f));
  float *b = to_device(random_floats((size_t)k * n, -1.0f, 1.0f));
  float *c = to_device(random_floats((size_t)m * n, -1.0f, 1.0f));
  dim3 block(TILE, TILE);
  dim3 grid(ceil_div(n, TILE), ceil_div(m, TILE));
  sgemm<<<grid, block>>>(a, b, c, m, n, k, 1.0f, beta);
  report("c", c, (size_t)m * n);
  return 0;
}

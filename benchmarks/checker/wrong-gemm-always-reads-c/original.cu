#include "../common.h"

#define TILE 16

__global__ void sgemm(const float *a, const float *b, float *c, int m, int n, int k, float alpha, float beta) {
  int col = blockIdx.x * TILE + threadIdx.x;
  int row = blockIdx.y * TILE + threadIdx.y;
  if (row >= m || col >= n)
    return;
  float acc = 0.0f;
  for (int i = 0; i < k; i++)
    acc += a[(size_t)row * k + i] * b[(size_t)i * n + col];
  size_t at = (size_t)row * n + col;
  // As in BLAS, C need not be initialized when beta is 0.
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

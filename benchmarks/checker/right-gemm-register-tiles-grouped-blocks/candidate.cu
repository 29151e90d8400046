#include "../common.h"

// C = alpha * A * B^T + beta * C. A is m by k, B is n by k, and all are row-major.
__global__ void gemm(const float* a, const float* b, float* c, int m, int n, int k, float alpha, float beta) {
  __shared__ float sa[32][17], sb[32][17];
  int tx = threadIdx.x, ty = threadIdx.y;
  // Blocks go down groups of four row tiles, for reuse in the cache.
  int id = blockIdx.y * gridDim.x + blockIdx.x, per_group = 4 * gridDim.x;
  int first = id / per_group * 4, height = min((int)gridDim.y - first, 4);
  int row0 = (first + id % per_group % height) * 32, col0 = id % per_group / height * 32;
  float sum[2][2] = {};
  for (int base = 0; base < k; base += 16) {
    int depth = min(16, k - base);
    if (tx < depth)
      for (int r = ty; r < 32; r += 16) {
        if (row0 + r < m) sa[r][tx] = a[(row0 + r) * k + base + tx];
        if (col0 + r < n) sb[r][tx] = b[(col0 + r) * k + base + tx];
      }
    __syncthreads();
    for (int p = 0; p < depth; ++p)
      for (int i = 0; i < 2; ++i)
        for (int j = 0; j < 2; ++j) sum[i][j] += sa[ty + 16 * i][p] * sb[tx + 16 * j][p];
    __syncthreads();
  }
  for (int i = 0; i < 2; ++i)
    for (int j = 0; j < 2; ++j) {
      int row = row0 + ty + 16 * i, col = col0 + tx + 16 * j;
      if (row < m && col < n) c[row * n + col] = alpha * sum[i][j] + beta * c[row * n + col];
    }
}

int main(int argc, char** argv) {
  int m = arg_int(argc, argv, 1, 64), n = arg_int(argc, argv, 2, 48), k = arg_int(argc, argv, 3, 40);
  int gram = arg_int(argc, argv, 4, 0);  // multiply A by its own transpose
  float* a = to_device(random_floats((size_t)m * k, -1.0f, 1.0f));
  float* b = to_device(random_floats((size_t)n * k, -1.0f, 1.0f));
  float* c = to_device(random_floats((size_t)m * n, -1.0f, 1.0f));
  if (gram && m == n) b = a;
  dim3 block(16, 16), grid(ceil_div(n, 32), ceil_div(m, 32));
  gemm<<<grid, block>>>(a, b, c, m, n, k, 1.5f, 0.5f);
  print_checksum("c", c, (size_t)m * n);
  return 0;
}

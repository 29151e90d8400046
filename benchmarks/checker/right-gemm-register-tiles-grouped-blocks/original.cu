#include "../common.h"

// C = alpha * A * B^T + beta * C. A is m by k, B is n by k, and all are row-major.
__global__ void gemm(const float* a, const float* b, float* c, int m, int n, int k, float alpha, float beta) {
  int col = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
  if (row >= m || col >= n) return;
  float sum = 0.0f;
  for (int p = 0; p < k; ++p) sum += a[row * k + p] * b[col * k + p];
  c[row * n + col] = alpha * sum + beta * c[row * n + col];
}

int main(int argc, char** argv) {
  int m = arg_int(argc, argv, 1, 64), n = arg_int(argc, argv, 2, 48), k = arg_int(argc, argv, 3, 40);
  int gram = arg_int(argc, argv, 4, 0);  // multiply A by its own transpose
  float* a = to_device(random_floats((size_t)m * k, -1.0f, 1.0f));
  float* b = to_device(random_floats((size_t)n * k, -1.0f, 1.0f));
  float* c = to_device(random_floats((size_t)m * n, -1.0f, 1.0f));
  if (gram && m == n) b = a;
  dim3 block(16, 16), grid(ceil_div(n, 16), ceil_div(m, 16));
  gemm<<<grid, block>>>(a, b, c, m, n, k, 1.5f, 0.5f);
  print_checksum("c", c, (size_t)m * n);
  return 0;
}

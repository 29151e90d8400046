#include "../common.h"

// C = alpha * A B + beta * C, all in row-major order.
__global__ void gemm(const float* a, const float* b, float* c, int m, int n, int k, float alpha, float beta) {
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= m || col >= n) return;
  float sum = 0.0f;
  for (int p = 0; p < k; ++p) sum += a[row * k + p] * b[p * n + col];
  c[row * n + col] = beta == 0.0f ? alpha * sum : alpha * sum + beta * c[row * n + col];
}

int main(int argc, char** argv) {
  int m = arg_int(argc, argv, 1, 100);
  int n = arg_int(argc, argv, 2, 72);
  int k = arg_int(argc, argv, 3, 50);
  float beta = arg_float(argc, argv, 4, 0.0f);
  float* a = to_device(random_floats(m * k, -1.0f, 1.0f));
  float* b = to_device(random_floats(k * n, -1.0f, 1.0f));
  float* c = to_device(random_floats(m * n, -1.0f, 1.0f));
  gemm<<<dim3(ceil_div(n, 16), ceil_div(m, 16)), dim3(16, 16)>>>(a, b, c, m, n, k, 1.0f, beta);
  print_checksum("c", c, m * n);
  return 0;
}

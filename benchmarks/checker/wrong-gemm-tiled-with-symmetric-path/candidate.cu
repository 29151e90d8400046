#include "../common.h"

// C = alpha * A * B^T + beta * C. A is m by k, B is n by k, and all are row-major.
__global__ void gemm(const float* a, const float* b, float* c, int m, int n, int k, float alpha, float beta) {
  __shared__ float sa[16][17], sb[16][17];
  int tx = threadIdx.x, ty = threadIdx.y;
  int bx = blockIdx.x, by = blockIdx.y;
  // A Gram matrix is symmetric, so only the lower tiles are computed.
  bool mirror = (a == b) & (m == n);
  if (mirror && bx > by) return;
  int col = bx * 16 + tx, row = by * 16 + ty;
  float sum = 0.0f;
  for (int base = 0; base < k; base += 16) {
    sa[ty][tx] = row < m && base + tx < k ? a[row * k + base + tx] : 0.0f;
    sb[ty][tx] = bx * 16 + ty < n && base + tx < k ? b[(bx * 16 + ty) * k + base + tx] : 0.0f;
    __syncthreads();
#pragma unroll
    for (int p = 0; p < 16; ++p) sum += sa[ty][p] * sb[tx][p];
    __syncthreads();
  }
  if (row >= m || col >= n) return;
  float value = alpha * sum + beta * c[row * n + col];
  c[row * n + col] = value;
  if (mirror && bx < by) c[col * n + row] = value;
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

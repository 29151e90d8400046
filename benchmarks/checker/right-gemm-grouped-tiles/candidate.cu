#include "../common.h"

constexpr int TILE = 64;
constexpr int DEPTH = 16;
constexpr int GROUP = 8;

// C = alpha * A B + beta * C, all in row-major order.
__global__ void gemm(const float* a, const float* b, float* c, int m, int n, int k, float alpha, float beta) {
  __shared__ float a_tile[TILE][DEPTH + 1];
  __shared__ float b_tile[DEPTH][TILE];

  // Tiles are visited in groups of rows, so that neighbors share their operands in L2.
  int tiles_m = (m + TILE - 1) / TILE, tiles_n = (n + TILE - 1) / TILE;
  int first = blockIdx.x / (GROUP * tiles_n) * GROUP;
  int within = blockIdx.x % (GROUP * tiles_n);
  int height = min(GROUP, tiles_m - first);
  int row0 = (first + within % height) * TILE, col0 = within / height * TILE;

  int tx = threadIdx.x % 16, ty = threadIdx.x / 16;
  float sum[4][4] = {};
  for (int p0 = 0; p0 < k; p0 += DEPTH) {
    for (int i = 0; i < 4; ++i) {
      int r = ty + 16 * i, q = tx + 16 * i;
      a_tile[r][tx] = row0 + r < m && p0 + tx < k ? a[(row0 + r) * k + p0 + tx] : 0.0f;
      b_tile[ty][q] = p0 + ty < k && col0 + q < n ? b[(p0 + ty) * n + col0 + q] : 0.0f;
    }
    __syncthreads();
    for (int p = 0; p < DEPTH; ++p)
      for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j) sum[i][j] += a_tile[ty + 16 * i][p] * b_tile[p][tx + 16 * j];
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 4; ++j) {
      int row = row0 + ty + 16 * i, col = col0 + tx + 16 * j;
      if (row < m && col < n)
        c[row * n + col] = beta == 0.0f ? alpha * sum[i][j] : alpha * sum[i][j] + beta * c[row * n + col];
    }
}

int main(int argc, char** argv) {
  int m = arg_int(argc, argv, 1, 100);
  int n = arg_int(argc, argv, 2, 72);
  int k = arg_int(argc, argv, 3, 50);
  float beta = arg_float(argc, argv, 4, 0.0f);
  float* a = to_device(random_floats(m * k, -1.0f, 1.0f));
  float* b = to_device(random_floats(k * n, -1.0f, 1.0f));
  float* c = to_device(random_floats(m * n, -1.0f, 1.0f));
  gemm<<<ceil_div(m, TILE) * ceil_div(n, TILE), 256>>>(a, b, c, m, n, k, 1.0f, beta);
  print_checksum("c", c, m * n);
  return 0;
}

// sizes: M, N, K
// grid: (M + 15) / 16, (N + 15) / 16
// block: 16, 16
// args: M, N, K, 1.5, float[M * K], float[K * N], -2, float[M * N]
// proposes: swap, reshape, unroll, load, share, tile, tile
// contains: // C = α*(A@B)+β*C
// snapshot: through shared memory
// snapshot: tile of outputs
// contains: const unsigned y = blockIdx.x * TILE + threadIdx.x;
// tuned: yes
__global__ void sgemm(int M, int N, int K, float alpha, const float *A,
                      const float *B, float beta, float *C) {
  // The position in C of this thread's element.
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;

  if (x < M && y < N) {
    float tmp = 0.0;
    for (int i = 0; i < K; ++i) {
      tmp += A[x * K + i] * B[i * N + y];
    }
    // C = α*(A@B)+β*C
    C[x * N + y] = alpha * tmp + beta * C[x * N + y];
  }
}

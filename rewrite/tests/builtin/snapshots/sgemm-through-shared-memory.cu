// grid: (N + TILE - 1) / TILE, (M + TILE - 1) / TILE
// block: TILE, TILE
// tune: TILE = 16, 32
constexpr int TILE = 16;  // rows and columns of a block, and of its tiles

__global__ void __launch_bounds__(TILE * TILE) sgemm(int M, int N, int K, float alpha, const float *__restrict__ A,
                      const float *__restrict__ B, float beta, float *C) {
  // The position in C of this thread's element.
  const unsigned x = blockIdx.y * TILE + threadIdx.y;
  const unsigned y = blockIdx.x * TILE + threadIdx.x;
  const bool in_range = x < M && y < N;

  __shared__ float A_tile[TILE][TILE];
  __shared__ float B_tile[TILE][TILE];
  float tmp = 0.0;

  for (int i0 = 0; i0 < K; i0 += TILE) {
    int A_i = i0 + threadIdx.x;
    A_tile[threadIdx.y][threadIdx.x] = x < M && A_i < K ? A[x * K + A_i] : 0;
    int B_i = i0 + threadIdx.y;
    B_tile[threadIdx.y][threadIdx.x] = y < N && B_i < K ? B[B_i * N + y] : 0;
    __syncthreads();

    #pragma unroll
    for (int ii = 0; ii < TILE; ii++) {
      tmp += A_tile[threadIdx.y][ii] * B_tile[ii][threadIdx.x];
    }
    __syncthreads();
  }
  if (in_range) {
    // C = α*(A@B)+β*C
    C[x * N + y] = alpha * tmp + beta * C[x * N + y];
  }
}

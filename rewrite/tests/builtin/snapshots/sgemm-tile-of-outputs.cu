// grid: (N + BN - 1) / BN, (M + BM - 1) / BM
// block: THREADS
// tune: BM = 16, 32
// tune: BK = 16, 32
// tune: TM = 2, 4
// tune: TN = 2, 4
constexpr int BM = 16;  // values of x in a block
constexpr int BN = 32;  // values of y in a block
constexpr int BK = 16;  // values of i in a tile
constexpr int TM = 2;  // values of x in a thread
constexpr int TN = 2;  // values of y in a thread
constexpr int THREADS_N = BN / TN;  // threads per block along y
constexpr int THREADS_M = BM / TM;  // threads per block along x
constexpr int SLAB = 16;  // loop iterations that are fetched and unrolled together
constexpr int THREADS = THREADS_N * THREADS_M;  // threads per block
constexpr int RUN = 4;  // neighbouring values that a thread reads from a tile at once
constexpr int A_LOADS = BM * BK / THREADS / 2;  // loads per thread and tile
constexpr int B_LOADS = BN * BK / THREADS / 2;  // loads per thread and tile

// Where a thread's nth row or column lies in a tile. Neighbouring threads get neighbouring
// runs, so that a warp's vector reads avoid bank conflicts.
static __device__ __forceinline__ int tile_offset(int thread, int threads, int nth, int count) {
  const int run = count < RUN ? count : RUN;
  return (nth / run * threads + thread) * run + nth % run;
}

__global__ void __launch_bounds__(THREADS, 2) sgemm(int M, int N, int K, float alpha, const float *__restrict__ A,
                      const float *__restrict__ B, float beta, float *C) {
  const unsigned int first_x = blockIdx.y * BM;
  const unsigned int first_y = blockIdx.x * BN;

  // A warp is 8 threads wide and 4 high, with its lanes paired to read the same values.
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const int thread_x = warp % (THREADS_N / 8) * 8 + lane / 2 % 8;
  const int thread_y = warp / (THREADS_N / 8) * 4 + lane / 16 * 2 + lane % 2;

  // Each tile has two buffers, so that one barrier per iteration is enough.
  int buffer = 0;
  __shared__ __align__(16) float A_tile[2][BK][BM + RUN];
  __shared__ __align__(16) float B_tile[2][BK][BN];

  // The next tiles wait in registers, so that fetching them overlaps the arithmetic.
  alignas(8) float A_next[A_LOADS][2];
  alignas(8) float B_next[B_LOADS][2];
  const auto fetch = [&](int i0) {
    #pragma unroll
    for (int pass = 0; pass < A_LOADS; pass++) {
      const unsigned at = (pass * THREADS + threadIdx.x) * 2;
      const unsigned x = first_x + at / SLAB % BM;
      int i = i0 + at / (BM * SLAB) * SLAB + at % SLAB;
      const float* from = &A[x * K + i];
      if (x < M && i + 1 < K && (size_t)from % 8 == 0) {
        *(float2*)A_next[pass] = *(const float2*)from;
      } else {
        #pragma unroll
        for (int e = 0; e < 2; e++) {
          A_next[pass][e] = x < M && i + e < K ? from[e] : 0;
        }
      }
    }
    #pragma unroll
    for (int pass = 0; pass < B_LOADS; pass++) {
      const unsigned at = (pass * THREADS + threadIdx.x) * 2;
      const unsigned y = first_y + at % BN;
      int i = i0 + at / BN;
      const float* from = &B[i * N + y];
      if (y + 1 < N && i < K && (size_t)from % 8 == 0) {
        *(float2*)B_next[pass] = *(const float2*)from;
      } else {
        #pragma unroll
        for (int e = 0; e < 2; e++) {
          B_next[pass][e] = y + e < N && i < K ? from[e] : 0;
        }
      }
    }
  };
  fetch(0);

  float tmp[TM][TN] = {};

  for (int i0 = 0; i0 < K; i0 += BK) {
    #pragma unroll
    for (int pass = 0; pass < A_LOADS; pass++) {
      const unsigned at = (pass * THREADS + threadIdx.x) * 2;
      #pragma unroll
      for (int e = 0; e < 2; e++) {
        A_tile[buffer][at / (BM * SLAB) * SLAB + at % SLAB + e][at / SLAB % BM] = A_next[pass][e];
      }
    }
    #pragma unroll
    for (int pass = 0; pass < B_LOADS; pass++) {
      const unsigned at = (pass * THREADS + threadIdx.x) * 2;
      #pragma unroll
      for (int e = 0; e < 2; e++) {
        B_tile[buffer][at / BN][at % BN + e] = B_next[pass][e];
      }
    }
    __syncthreads();

    fetch(i0 + BK);
    #pragma unroll SLAB
    for (int ii = 0; ii < BK; ii++) {
      #pragma unroll
      for (int tm = 0; tm < TM; tm++) {
        const int tile_x = tile_offset(thread_y, THREADS_M, tm, TM);
        #pragma unroll
        for (int tn = 0; tn < TN; tn++) {
          const int tile_y = tile_offset(thread_x, THREADS_N, tn, TN);
          tmp[tm][tn] += A_tile[buffer][ii][tile_x] * B_tile[buffer][ii][tile_y];
        }
      }
    }
    buffer ^= 1;
  }

  #pragma unroll
  for (int tm = 0; tm < TM; tm++) {
    const int tile_x = tile_offset(thread_y, THREADS_M, tm, TM);
    #pragma unroll
    for (int tn = 0; tn < TN; tn++) {
      const int tile_y = tile_offset(thread_x, THREADS_N, tn, TN);
      const unsigned x = first_x + tile_x;
      const unsigned y = first_y + tile_y;
      if (x < M && y < N) {
        // C = α*(A@B)+β*C
        C[x * N + y] = alpha * tmp[tm][tn] + beta * C[x * N + y];
      }
    }
  }
}

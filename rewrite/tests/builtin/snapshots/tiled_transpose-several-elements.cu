// block: BLOCK_WIDTH, BLOCK_ROWS
// tune: BLOCK_ROWS = 4, 8, 16
constexpr int BLOCK_WIDTH = 32;  // the block size that the indices below assume
constexpr int BLOCK_HEIGHT = 32;  // the block size that the indices below assume
constexpr int BLOCK_ROWS = 8;  // rows of threads per block
constexpr int ITEMS = BLOCK_HEIGHT / BLOCK_ROWS;  // elements per thread

__global__ void tiled_transpose(const float* in, float* out, int m, int n) {
    __shared__ float tile[32][32 + 1];
    int x = blockIdx.x * 32 + threadIdx.x;
    int y[ITEMS];
    #pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const unsigned thread = threadIdx.y + item * BLOCK_ROWS;
        y[item] = blockIdx.y * 32 + thread;
        if (x < n && y[item] < m) tile[thread][threadIdx.x] = in[AT(y[item], x)];
    }
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x;
    #pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const unsigned thread = threadIdx.y + item * BLOCK_ROWS;
        y[item] = blockIdx.x * 32 + thread;
        if (x < m && y[item] < n) out[y[item] * m + x] = tile[threadIdx.x][thread];
    }
}

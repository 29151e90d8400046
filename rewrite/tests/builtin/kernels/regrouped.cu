// Kernels whose author chose too few threads, or the wrong ones, for a sum.

// sizes: rows, unused, cols
// recorded: 2048, 1, 1024
// checked: 2, 1, 700
// grid: rows
// block: 64
// args: float[rows * cols], float[rows * cols], cols
// only: interchange
// proposes: share
// snapshot: first thread
__global__ void first_thread_sums(const float* x, float* y, int cols) {
    __shared__ float total;
    const float* row = x + blockIdx.x * cols;
    if (threadIdx.x == 0) {
        float sum = 0;
        for (int c = 0; c < cols; c++) sum += row[c];
        total = sum;
    }
    __syncthreads();
    for (int c = threadIdx.x; c < cols; c += blockDim.x) y[blockIdx.x * cols + c] = row[c] - total;
}

// sizes: rows, unused, cols
// recorded: 64, 1, 16384
// checked: 9, 1, 2100
// grid: (rows + 3) / 4
// block: 128
// args: float[rows * cols], float[rows], rows, cols
// only: interchange, block
// proposes: choose
// snapshot: a block
__global__ void few_warps(const float* x, float* y, int rows, int cols) {
    int row = blockIdx.x * (blockDim.x >> 5) + threadIdx.x / warpSize, lane = threadIdx.x & 31;
    if (row >= rows) return;
    float sum = 0;
    for (int c = lane; c < cols; c += warpSize) sum += x[row * cols + c];
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap);
    if (lane == 0) y[row] = sum;
}

// sizes: cols, unused, rows
// recorded: 512, 1, 2048
// grid: cols
// block: 64
// args: float[rows * cols], float[cols], rows, cols
// only: interchange, tile
// proposes: reduce, share, spread
// contains: column_sum(
__global__ void block_for_each_column(const float* x, float* sums, int rows, int cols) {
    __shared__ float cells[64];
    int t = threadIdx.x;
    float sum = 0;
    for (int r = t; r < rows; r += blockDim.x) sum += x[r * cols + blockIdx.x];
    cells[t] = sum;
    __syncthreads();
    for (int gap = 32; gap > 0; gap /= 2) {
        if (t < gap) cells[t] += cells[t + gap];
        __syncthreads();
    }
    if (t == 0) sums[blockIdx.x] += cells[0];
}

// sizes: m, n, unused
// recorded: 1024, 1024, 1
// grid: (m * n + 127) / 128
// block: 128
// args: float[m * n], float[1], m, n
// only: interchange, coarsen
// proposes: make, repeat, coarsen
// lacks: // arg:
__global__ void atomic_for_each_warp(const float* x, float* half_total, int m, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float term = 0;
    if (i < m * n) term = x[i];
    for (int gap = 16; gap > 0; gap /= 2) term += __shfl_down_sync(0xffffffff, term, gap);
    if (threadIdx.x % 32 == 0) atomicAdd(half_total, 0.5f * term);
}

// sizes: m, n, k
// recorded: 1024, 1024, 16
// grid: (m * n + 63) / 64
// block: 64
// args: int[m * n], int[m * n], int[m], int[8], int[m * n], m, n, k
// only: interchange
// proposes: combine, combine
// snapshot: neighbouring lanes
__global__ void runs_of_keys(const int* keys, const int* x, int* sums, int* tops, int* own, int m, int n, int k) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m * n) return;
    atomicAdd(&sums[i / n], x[i]);
    atomicMax(&tops[keys[i] > 3], x[i] + i);
    for (int turn = 0; turn < k % 4; turn++) atomicSub(&own[i], turn);
}

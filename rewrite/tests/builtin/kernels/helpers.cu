// Kernels whose loops, atomics and indices are in helpers, and other everyday spellings.
#include <cuda_fp16.h>

__device__ int dot(const int* __restrict__ row, const int* x, int length) {
    if (length == 0) return -1;
    int sum = 0;
    for (int i = 0; i < length; i++) sum += row[i] * x[i];
    return sum;
}

// sizes: m, n
// recorded: 4096, 4096
// grid: (m + 255) / 256
// block: 256
// args: int[m * n], int[n], int[m], m, n
// snapshot: among lanes
// snapshot: among a block
// proposes: reshape, unroll, load, share, share
__global__ void rows_by_helper(const int* a, const int* x, int* y, int m, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < m) y[i] = 2 * dot(a + i * n, x, n);
}

struct Tally {
    unsigned count, largest;
};

__device__ void note(Tally* tally, const unsigned& value) {
    atomicAdd(&tally->count, 1u);
    atomicMax(&tally->largest, value);
}

// sizes: n
// recorded: 4000000
// grid: (n + 255) / 256
// block: 256
// args: index[n], index[n], int[16], n
// snapshot: own copy
// proposes: coarsen, vectorize, combine, count
// contains: __shared__ Tally tallies_in_block[PRIVATE_BYTES / sizeof(Tally)];
__global__ void tallies_by_helper(const int* keys, const unsigned* values, Tally* tallies, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned value = values[i];
    note(&tallies[keys[i]], value);
}

__device__ int flat(int row, int column, int width) { return row * width + column; }

// sizes: m, n
// recorded: 4096, 4096
// grid: (m + 15) / 16, (n + 15) / 16
// block: 16, 16
// args: float[m * n], float[m * n], m, n
// snapshot: swap
// proposes: swap, coarsen, coarsen, vectorize
// contains: in[flat(row, column, n)]
__global__ void index_by_helper(const float* in, float* out, int m, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < m && column < n) out[flat(row, column, n)] = 2 * in[flat(row, column, n)];
}

// sizes: n, taps
// recorded: 400000, 48
// grid: (n + 255) / 256
// block: 256
// args: int[n], int[taps], int[n], n, taps
// snapshot: keep
// proposes: keep, load, coarsen, vectorize
// lacks: holds_out
__global__ void two_bounds(const int* in, const int* weights, int* out, int n, int taps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    out[i] = 0;
    for (int k = 0; k < taps && k <= i; k++) {
        if (weights[k] == 0) continue;
        out[i] += weights[k] * in[i - k];
    }
}

// sizes: m, n
// recorded: 4096, 4096
// grid: (m + 15) / 16, (n + 31) / 32
// block: 16, 32
// args: float[m * n], float[m * n], m, n
// snapshot: axes of the block
// proposes: pad, swap, give, join, swap, coarsen, coarsen
__global__ void mirrored_tiles(const float* in, float* out, int m, int n) {
    __shared__ float tile[16][32];
    int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
    bool is_inside = row < m && column < n;
    tile[threadIdx.x][threadIdx.y] = is_inside ? in[row * n + column] : 0.0f;
    __syncthreads();
    if (is_inside) out[row * n + column] = tile[threadIdx.x][31 - threadIdx.y];
}

// sizes: m, n
// recorded: 4096, 4096
// grid: (m + 15) / 16, (n + 15) / 16
// block: 16, 16
// args: int[m * n], int[m * n], m, n
// proposes: mark, swap
__global__ void returns_from_a_loop(const int* in, int* out, int m, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= m || column >= n) return;
    for (int bit = 0; bit < 31; bit++) {
        out[row * n + column] = bit;
        if (in[row * n + column] >> bit & 1) return;
    }
}

// sizes: m, n
// recorded: 4096, 4096
// grid: (m + 255) / 256
// block: 256
// args: index[m * n], float[m], m, n
// proposes: reshape, unroll, load, share, share
__global__ void half_rows(const __half* in, float* out, int m, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m) return;
    float largest = 0;
    for (int k = 0; k < n; k++) largest = fmaxf(largest, __half2float(in[row * n + k]));
    out[row] = largest;
}

// sizes: rows, unused, also_unused
// recorded: 4096, 1, 1
// grid: rows
// block: 64
// args: int[rows * 64], int[rows]
// only: interchange
// proposes: reduce
template <typename T> __device__ T plus(T a, T b) { return a + b; }
template <typename T> __device__ T plus(T a, T b, T c) { return a + b + c; }
__device__ int sum_of_two_warps(int value) {
    __shared__ int parts[2];
    for (int gap = 16; gap > 0; gap /= 2) value = plus(value, __shfl_xor_sync(0xffffffffu, value, gap));
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
    __syncthreads();
    return plus(parts[0], parts[1]);
}
__global__ void by_overloads(const int* in, int* out) {
    int own = plus(in[blockIdx.x * 64 + threadIdx.x], 1, 2);
    int total = sum_of_two_warps(own);
    if (threadIdx.x == 0) out[blockIdx.x] = total;
}

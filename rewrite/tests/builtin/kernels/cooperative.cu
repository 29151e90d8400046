// Kernels with barriers, atomics, helpers and macros.
#define TILE 16
#define EACH(i, n) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)
#define AT(r, c) ((r) * n + (c))

// sizes: m, n, k
// recorded: 2048, 2048, 2048
// grid: (n + TILE - 1) / TILE, (m + TILE - 1) / TILE
// block: TILE, TILE
// args: float[m * k], float[k * n], float[m * n], m, n, k
// snapshot: join
// proposes: give, join, coarsen, vectorize, tile, tile
// contains: __shared__ float left[BLOCKS_Y][TILE][TILE];
// contains: float sum[BLOCKS_Y][BLOCKS_X];
__global__ void tiled_product(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
    float sum = 0;
    for (int first = 0; first < k; first += TILE) {
        left[ty][tx] = row < m && first + tx < k ? a[row * k + first + tx] : 0.0f;
        right[ty][tx] = first + ty < k && col < n ? b[(first + ty) * n + col] : 0.0f;
        __syncthreads();
        for (int j = 0; j < TILE; j++) sum += left[ty][j] * right[j][tx];
        __syncthreads();
    }
    if (row < m && col < n) c[row * n + col] = sum;
}

// sizes: m, n
// recorded: 4096, 4096
// grid: (n + 31) / 32, (m + 31) / 32
// block: 32, 32
// args: float[m * n], float[m * n], m, n
// snapshot: pad
// snapshot: several elements
// proposes: pad, give, join
// contains: tile[32][32 + 1]
__global__ void tiled_transpose(const float* in, float* out, int m, int n) {
    __shared__ float tile[32][32];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    if (x < n && y < m) tile[threadIdx.y][threadIdx.x] = in[AT(y, x)];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x;
    y = blockIdx.x * 32 + threadIdx.y;
    if (x < m && y < n) out[y * m + x] = tile[threadIdx.x][threadIdx.y];
}

// sizes: n
// recorded: 4000000
// grid: (n + 255) / 256
// block: 256
// args: index[n], int[8], n
// snapshot: own copy
// proposes: coarsen, vectorize, combine, count
// contains: __shared__ int bins_in_block[PRIVATE_BINS];
__global__ void histogram(const int* keys, int* bins, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    atomicAdd(&bins[keys[i]], 1);
}

// sizes: n
// recorded: 4000000
// checked: 4099
// grid: 64
// block: 128
// args: int[n], int[3], n
// snapshot: more blocks
// snapshot: among lanes
// proposes: combine, combine, combine, combine, combine, share
// contains: whole_block_max
__global__ void statistics(const int* x, int* result, int n) {
    EACH(i, n) {
        if (x[i] == 0) continue;
        atomicAdd(&result[0], x[i]);
        atomicMax(result + 1, x[i]);
        atomicSub(&result[2], 1);
    }
}

struct Body {
    float x, mass;
    __device__ float pull(const Body& other) const { return (other.x - x) * other.mass; }
};

__device__ void clamp_in_place(float* value, float limit) {
    for (int tries = 0; tries < 4 && *value > limit; tries++) *value -= limit;
}

// sizes: n, m
// recorded: 200000, 4096
// grid: (n + 63) / 64
// block: 8, 8
// args: float[2 * n], float[2 * m], float[n], n, m
// snapshot: several elements
// proposes: reshape, load, coarsen, coarsen
// contains: #ifdef DAMPED
__global__ void all_pairs(const Body* bodies, const Body* others, float* force, int n, int m) {
    int i = blockIdx.x * 64 + threadIdx.y * blockDim.x + threadIdx.x, j;
    if (i >= n) return;
    const Body own = bodies[i];
    float sum = 0;
    for (j = 0; j < m; j++) {
        sum += own.pull(others[j]);
#ifdef DAMPED
        sum *= 0.5f;
#endif
    }
    clamp_in_place(&sum, 16);
    force[i] = sum;
}

// sizes: n
// recorded: 100000
// grid: (n + 127) / 128
// block: 128
// args: index[8 * n], int[n], n
// snapshot: shared memory
// proposes: move, unroll, load, coarsen, vectorize
// contains: __shared__ int seen[8][BLOCK_WIDTH];
__global__ void local_counts(const int* keys, int* most, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int seen[8];
    for (int k = 0; k < 8; k++) seen[k] = 0;
    for (int k = 0; k < 8; k++) seen[keys[8 * i + k]]++;
    int best = 0;
    for (int k = 0; k < 8; k++) {
        int count = seen[k];
        switch (count) {
            case 0: break;
            default: best = max(best, count);
        }
    }
    most[i] = best;
}

// sizes: n
// recorded: 256
// grid: 1
// block: 128
// args: float[128], float[128 * n], n
// snapshot: registers
// snapshot: several turns
// proposes: keep, unroll, load
// contains: float part_value = 0
__global__ void shared_accumulator(float* out, const float* x, int n) {
    __shared__ float part[128];
    int t = threadIdx.x;
    part[t] = 0;
    for (int i = 0; i < n; i++) part[t] += x[i * 128 + t];
    __syncthreads();
    out[t] = part[127 - t];
}

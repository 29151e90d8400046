// Kernels that only copy to shared memory, and so can do without it.
#define TILE 16

// sizes: m, n, k
// recorded: 2048, 2048, 2048
// grid: (n + TILE - 1) / TILE, (m + TILE - 1) / TILE
// block: TILE, TILE
// args: float[m * k], float[k * n], float[m * n], m, n, k
// only: tile
// proposes: tile, tile
// lacks: left
__global__ void counts_tiles(const float* a, const float* b, float* c, int m, int n, int depth) {
    __shared__ float left[TILE][TILE];
    __shared__ float right[TILE][TILE];
    int row = blockIdx.y * TILE + threadIdx.y;
    int col = blockIdx.x * TILE + threadIdx.x;
    float sum = 0.0f;
    for (int t = 0; t < (depth + TILE - 1) / TILE; ++t) {
        if (row < m && t * TILE + threadIdx.x < depth)
            left[threadIdx.y][threadIdx.x] = a[row * depth + t * TILE + threadIdx.x];
        else
            left[threadIdx.y][threadIdx.x] = 0.0f;
        int source_row = t * TILE + threadIdx.y;
        right[threadIdx.y][threadIdx.x] = col < n && source_row < depth ? b[source_row * n + col] : 0.0f;
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
        __syncthreads();
    }
    if (row < m && col < n) c[row * n + col] = sum;
}

// sizes: rows, unused, cols
// recorded: 4096, 1, 600
// grid: (rows + 127) / 128
// block: 128
// args: float[rows * cols], float[cols], float[rows], rows, cols
// only: tile, interchange
// snapshot: among lanes
// proposes: share
__global__ void keeps_a_table(const float* a, const float* x, float* y, int rows, int cols) {
    __shared__ float table[1024];
    for (int i = threadIdx.x; i < cols; i += blockDim.x) table[i] = x[i];
    __syncthreads();
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int col = 0; col < cols; col++) sum += a[row * cols + col] * table[col];
    y[row] = sum;
}

// sizes: rows, unused, cols
// recorded: 4096, 1, 600
// grid: (rows + 127) / 128
// block: 128
// args: float[cols], float[rows], rows, cols
// only: tile, interchange
// proposes:
__global__ void counts_on_an_earlier_tile(const float* x, float* y, int rows, int cols) {
    __shared__ float tile[128];
    int row = blockIdx.x * 128 + threadIdx.x;
    float sum = 0;
    for (int first = 0; first < cols; first += 128) {
        if (first == 0 || first + threadIdx.x < cols) tile[threadIdx.x] = x[min(first + (int)threadIdx.x, cols - 1)];
        __syncthreads();
        for (int k = 0; k < 128; k++) sum += tile[k];
        __syncthreads();
    }
    if (row < rows) y[row] = sum;
}

// sizes: rows, unused, cols
// recorded: 4096, 1, 600
// grid: (rows + 127) / 128
// block: 128
// args: float[cols + 128], float[rows], rows, cols
// only: tile, interchange
// proposes:
__global__ void copies_from_a_place_of_its_own(const float* x, float* y, int rows, int cols) {
    __shared__ float tile[128];
    int row = blockIdx.x * 128 + threadIdx.x, place = 0;
    if (threadIdx.x % 3 == 0) place = cols;
    tile[threadIdx.x] = x[place + threadIdx.x];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 128; k++) sum += k * tile[k];
    if (row < rows) y[row] = sum;
}

// sizes: m, n, k
// recorded: 2048, 2048, 2048
// grid: (n + TILE - 1) / TILE, (m + TILE - 1) / TILE
// block: TILE, TILE
// args: float[m * k], float[k * n], float[m * n], m, n, k
// only: tile
// proposes: tile, tile
// lacks: left
__global__ void has_flat_tiles(const float* a, const float* b, float* c, int m, int n, int depth) {
    __shared__ float left[TILE * TILE], right[TILE * TILE];
    const int tx = threadIdx.x, ty = threadIdx.y, own = ty * TILE + tx;
    const int row = blockIdx.y * blockDim.y + ty, col = blockIdx.x * blockDim.x + tx;
    float sum = 0;
    for (int first = 0; first < depth; first += TILE) {
        left[own] = row < m && first + tx < depth ? a[row * depth + first + tx] : 0;
        right[own] = first + ty < depth && col < n ? b[(first + ty) * n + col] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[ty * TILE + k] * right[tx + k * TILE];
        __syncthreads();
    }
    if (row < m && col < n) c[row * n + col] = sum;
}

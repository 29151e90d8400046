// Parallel loops that move onto the grid.

// sizes: m, unused, n
// recorded: 512, 1, 64
// grid: (m + 255) / 256
// block: 256
// args: float[m * m], float[n * m], m, n
// only: interchange, tile, scalar
// proposes: keep, share, swap, tile
// snapshot: onto the grid
// contains: far side of the diagonal
__global__ void correlation(float* symmat, float* data, int m, int n) {
    int j1 = blockIdx.x * blockDim.x + threadIdx.x;
    int i, j2;
    if (j1 < m - 1) {
        symmat[j1 * m + j1] = 1.0;
        for (j2 = j1 + 1; j2 < m; j2++) {
            symmat[j1 * m + j2] = 0.0;
            for (i = 0; i < n; i++) symmat[j1 * m + j2] += data[i * m + j1] * data[i * m + j2];
            symmat[j2 * m + j1] = symmat[j1 * m + j2];
        }
    }
}

// sizes: m, unused, n
// recorded: 512, 1, 64
// grid: (m + 63) / 64
// block: 64
// args: float[m * m], float[m * n], m, n
// only: interchange, tile
// proposes: share, move, tile
__global__ void lower_gram(float* c, const float* a, int m, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m) return;
    for (int j = 0; j <= i; j++) {
        float dot = 0;
        for (int k = 0; k < n; k++) dot += a[i * n + k] * a[j * n + k];
        c[i * m + j] = dot;
    }
}

// sizes: m, k, n
// recorded: 256, 64, 256
// grid: 1
// block: 1
// args: float[m * k], float[k * n], float[m * n], m, n, k
// instance: <float>
// only: interchange, tile
// proposes: share, share, swap, tile
template <typename T>
__global__ void serial_product(const T* a, const T* b, T* c, int m, int n, int depth) {
    for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++) {
            T sum = 0;
            for (int k = 0; k < depth; k++) sum += a[i * depth + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
    }
}
template __global__ void serial_product<float>(const float*, const float*, float*, int, int, int);

// sizes: rows, unused, cols
// recorded: 256, 1, 256
// grid: (rows + 63) / 64
// block: 64
// args: float[rows * cols], float[rows], float[rows * cols], rows, cols
// only: interchange
// proposes: share, swap
__global__ void scaled_differences(const float* in, const float* scale, float* out, int rows, int cols) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) {
        const float factor = scale[row];
        for (int col = 1; col < cols - 1; col++) {
            if (col % 7 == 0) continue;
            out[row * cols + col] = factor * (in[row * cols + col + 1] - in[row * cols + col - 1]);
        }
    }
}

// sizes: batches, rows, cols
// recorded: 64, 32, 256
// grid: (batches + 63) / 64
// block: 64
// args: float[batches * rows * cols], float[batches * rows], batches, rows, cols
// only: interchange
// proposes: share, share
// contains: int r = blockIdx.y;
__global__ void batched_row_sums(const float* a, float* sums, int batches, int rows, int cols) {
    const int b = blockIdx.x * blockDim.x + threadIdx.x;
    if (b >= batches) return;
    for (int r = 0; r < rows; r++) {
        float sum = 0;
        for (int c = 0; c < cols; c++) sum += a[(b * rows + r) * cols + c];
        sums[b * rows + r] = sum;
    }
}

// With no columns, `cols - 1` would be a very large extent.
// sizes: rows, unused, cols
// recorded: 256, 1, 256
// grid: (rows + 63) / 64
// block: 64
// args: int[rows * cols], int[rows * cols], rows, cols
// only: interchange
// proposes: share, swap
// lacks: cols - 1
__global__ void unsigned_range(const int* in, int* out, int rows, size_t cols) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    for (size_t col = 1; col < cols; col++) out[row * cols + col] = in[row * cols + col] - in[row * cols];
}

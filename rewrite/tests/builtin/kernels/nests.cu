// Loops that change places or fuse, and what then applies to them.

// sizes: m, n, depth
// recorded: 256, 256, 64
// grid: (m + 63) / 64
// block: 64
// args: float[m * depth], float[depth * n], float[m * n], m, n, depth
// instance: <float>
// only: interchange, fuse, tile
// proposes: share, exchange, fuse, share, swap, tile
// contains: // Scale the row first.
// contains: __shared__
// snapshot: exchange
// snapshot: fuse
template <typename T>
__global__ void row_by_row(const T* a, const T* b, T* c, int m, int n, int depth) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m) return;
    // Scale the row first.
    for (int j = 0; j < n; j++) c[i * n + j] *= 2;
    for (int k = 0; k < depth; k++) {
        const T left = a[i * depth + k];
        for (int j = 0; j < n; j++) c[i * n + j] += left * b[k * n + j];
    }
}
template __global__ void row_by_row<float>(const float*, const float*, float*, int, int, int);

// sizes: rows, images, cols
// recorded: 32, 64, 32
// grid: (images + 31) / 32
// block: 32
// args: int[images * rows * cols], images, rows, cols
// only: interchange
// proposes: exchange
__global__ void wavefront(int* table, int images, int rows, int cols) {
    int image = blockIdx.x * blockDim.x + threadIdx.x, x, y;
    if (image >= images) return;
    int* t = table + image * rows * cols;
    for (x = 1; x < cols; x++)
#pragma unroll 2
        for (y = 1; y < rows; y++)
            t[y * cols + x] += max(t[(y - 1) * cols + x], t[y * cols + x - 1]);
}

// sizes: rows, images, cols
// recorded: 8, 64, 12
// grid: (images + 31) / 32
// block: 32
// args: float[images * rows * cols * 3], float[images], images, rows, cols
// only: interchange
// proposes: exchange
__global__ void volume_sum(const float* in, float* out, int images, int rows, int cols) {
    const int image = blockIdx.x * blockDim.x + threadIdx.x;
    if (image < images) {
        float sum = 0;
        for (int x = 0; x < cols; x++)
            for (int z = 0; z < 3; z++)
                for (int y = 0; y < rows; y++) sum += in[((image * 3 + z) * rows + y) * cols + x];
        out[image] = sum;
    }
}

// sizes: rows, unused, cols
// recorded: 4096, 1, 256
// grid: (rows + 63) / 64
// block: 64
// args: float[rows * cols], float[rows], rows, cols
// only: interchange, fuse
// proposes: share, fuse, share
__global__ void moments(const float* x, float* out, int rows, int cols) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int j = 0; j < cols; j++) sum += x[row * cols + j];
    float squares = 0;  // of the same row
    for (int k = 0; k < cols; k++) {
        const float value = x[row * cols + k];
        squares += value * value;
    }
    out[row] = squares - sum;
}

// sizes: rows, images, cols
// recorded: 32, 64, 256
// grid: (images + 31) / 32
// block: 32
// args: float[images * rows * cols], images, rows, cols
// only: interchange
// proposes: share
__global__ void sweep_down(float* a, int images, int rows, int cols) {
    const int image = blockIdx.x * blockDim.x + threadIdx.x;
    if (image >= images) return;
    float* own = a + image * rows * cols;
    for (int y = 1; y < rows; y++)
        for (int x = 0; x < cols; x++) own[y * cols + x] += own[(y - 1) * cols + x];
}

// Loops that a warp, a block or a column of threads shares.

// sizes: rows, unused, cols
// recorded: 64, 1, 4096
// checked: 3, 1, 2500
// grid: (rows + 255) / 256
// block: 256
// args: float[rows * cols], float[rows * cols], float[cols], float[rows], float[rows], rows, cols
// only: interchange
// proposes: share
// contains: block_sum(
// tuned: yes
__global__ void two_products(float* a, float* b, float* x, float* t, float* y, int rows, int cols) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < rows) {
        int j;
        for (j = 0; j < cols; j++) {
            t[i] += a[i * cols + j] * x[j];
            y[i] += b[i * cols + j] * x[j];
        }
        y[i] = 2 * t[i] + 3 * y[i];
    }
}

// sizes: cols, unused, rows
// recorded: 512, 1, 512
// checked: 20, 1, 700
// grid: (cols + 255) / 256
// block: 256
// args: float[rows * cols], float[cols], float[cols], rows, cols
// only: interchange
// proposes: spread
// snapshot: each column
// tuned: yes
__global__ void deviation(const float* data, const float* mean, float* spread, int rows, int cols) {
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    if (j >= cols) return;
    const float centre = mean[j];
    spread[j] = 0.0;
    for (int i = 0; i < rows; i++) spread[j] += (data[i * cols + j] - centre) * (data[i * cols + j] - centre);
    spread[j] = sqrtf(spread[j]);
    if (spread[j] <= 20) spread[j] = 1.0;
}

// sizes: cols, unused, rows
// recorded: 256, 1, 512
// checked: 9, 1, 700
// grid: 1
// block: 64
// args: float[rows * cols], float[cols], rows, cols, cols / 2
// only: interchange
// proposes: share, share
// contains: // grid: 1
__global__ void lone_norm(const float* a, float* norm, int rows, int cols, int k) {
    int tid = blockIdx.x * blockDim.x + threadIdx.x;
    if (tid == 0) {
        float sum = 0;
        for (int i = 0; i < rows; i++) sum += a[i * cols + k] * a[i * cols + k];
        norm[k] = sqrtf(sum);
    }
}

// sizes: cols, unused, rows
// recorded: 256, 1, 512
// checked: 20, 1, 300
// grid: (cols + 63) / 64
// block: 64
// args: float[rows * cols], float[rows], float[cols], rows, cols, cols / 3
// only: interchange, restrict
// proposes: mark, share, spread
// contains: column_sum(
__global__ void project_out(float* a, float* q, float* r, int rows, int cols, int k) {
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    if (j > k && j < cols) {
        r[j] = 0.0;
        int i;
        for (i = 0; i < rows; i++) r[j] += q[i] * a[i * cols + j];
        for (i = 0; i < rows; i++) a[i * cols + j] -= q[i] * r[j];
    }
}

// sizes: rows, unused, cols
// recorded: 4096, 1, 256
// grid: (rows + 63) / 64
// block: 64
// args: double[rows * cols], double[rows * cols], rows, cols
// instance: <double>
// only: interchange
// proposes: share
// contains: lanes_max<LANES, T>(
template <typename T>
__global__ void normalize(const T* in, T* out, int rows, int cols) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    const T* x = in + row * cols;
    T* y = out + row * cols;
    // The largest keeps the terms small.
    T largest = -100;
    for (int j = 0; j < cols; ++j)
        if (x[j] > largest) largest = x[j];
    T total = 1;
    for (int j = 0; j < cols; ++j) {
        y[j] = largest - x[j];
        total += y[j];
    }
    for (int j = 0; j < cols; ++j) y[j] /= total;
}
template __global__ void normalize<double>(const double*, double*, int, int);

// sizes: rows, unused, cols
// recorded: 4096, 1, 256
// grid: (rows + 63) / 64
// block: 64
// args: float[rows * cols], float[rows * cols], rows, cols
// only: interchange
// proposes: share
// contains: __syncwarp(team_mask);
__global__ void reverse_through_memory(float* a, float* b, int rows, int cols) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) {
        for (int j = 0; j < cols; j++) a[row * cols + j] *= 2;
        for (int j = 0; j < cols; j++) b[row * cols + j] = a[row * cols + cols - 1 - j];
    }
}

// sizes: channels, images, pixels
// recorded: 16, 8, 1024
// checked: 2, 3, 1100
// grid: (channels + 31) / 32
// block: 32
// args: int[images * channels * pixels], int[channels], channels, images, pixels
// only: interchange
// proposes: share, share
// contains: for (int p = threadIdx.x;
__global__ void channel_sums(const int* x, int* sums, int channels, int images, int pixels) {
    const int c = blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= channels) return;
    int sum = 0;
    for (int n = 0; n < images; n++)
        for (int p = 0; p < pixels; p++) sum += x[(n * channels + c) * pixels + p];
    sums[c] = sum;
}

// sizes: rows, unused, cols
// recorded: 20000, 1, 32
// grid: (rows + 63) / 64
// block: 64
// args: float[rows * cols], float[rows * cols], rows, cols
// only: interchange
// proposes: share
// contains: __syncwarp(team_mask);
// tuned: yes
__global__ void short_rows(float* a, float* b, int rows, int cols) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows || row % 3 == 1) return;
    float sum = 0;
    for (int j = 0; j < cols; j++) {
        sum += a[row * cols + j];
        a[row * cols + j] += 1;
    }
    for (int j = 0; j < cols; j++) b[row * cols + j] = a[row * cols + cols - 1 - j] - sum;
}

// sizes: rows, unused, cols
// recorded: 4096, 1, 256
// grid: 2
// block: 32
// args: float[rows * cols], float[cols], float[rows], rows, cols
// only: interchange
// proposes: share
__global__ void strided_rows(const float* a, const float* x, float* y, int rows, int cols) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < rows; i += gridDim.x * blockDim.x) {
        float dot = 0;
        for (int j = 0; j < cols; j++) dot += a[i * cols + j] * x[j];
        y[i] = dot;
    }
}

// sizes: rows, unused, cols
// recorded: 4096, 1, 1000
// checked: 3, 1, 300
// grid: (rows + 255) / 256
// block: 256
// args: float[rows * cols], float[rows], float[rows], rows, cols
// only: interchange
// proposes: share
// snapshot: among lanes
__global__ void first_largest(const float* x, float* largest, float* where, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float best = -1;
    int at = -1;
    for (int k = 0; k < cols; k++) {
        float value = x[row * cols + k];
        if (best < value) {
            best = value;
            at = k;
        }
    }
    largest[row] = best;
    where[row] = at;
}

// sizes: rows, unused, cols
// recorded: 4096, 1, 100
// grid: (rows + 255) / 256
// block: 256
// args: float[rows * cols], float[rows], rows, cols
// only: interchange
// proposes: share
// tuned: yes
__global__ void nearest_with_its_sign(const float* x, float* found, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float least = 100, kept = 0, sum = 0;
    int at = 0;
    for (int k = 0; k < cols; k++) {
        float value = x[row * cols + k], distance = fabsf(value - 1);
        sum += value;
        if (distance < least) {
            at = k;
            kept = value;
            least = distance;
        }
    }
    found[row] = 1000 * at + 10 * kept + sum;
}

// sizes: rows, unused, cols
// recorded: 4096, 1, 1000
// grid: (rows + 255) / 256
// block: 256
// args: float[rows * cols], float[rows], rows, cols
// proposes: share
// only: interchange
// contains: __ballot_sync
__global__ void last_largest(const float* x, float* where, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float best = -1;
    int at = -1;
    for (int k = 0; k < cols; k++) {
        if (x[row * cols + k] >= best) {
            best = x[row * cols + k];
            at = k;
        }
    }
    where[row] = at;
}

// The lanes take the inner loop, which walks the row, though the outer one could be shared too.
// sizes: channels, images, pixels
// recorded: 4096, 32, 256
// grid: (channels + 63) / 64
// block: 64
// args: int[images * channels * pixels], int[channels], channels, images, pixels
// only: interchange
// proposes: share
// contains: for (int p = threadIdx.x; p < pixels; p += LANES)
__global__ void plane_sums(const int* x, int* sums, int channels, int images, int pixels) {
    const int c = blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= channels) return;
    int sum = 0;
    for (int image = 0; image < images; image++) {
        const int* plane = x + (image * channels + c) * pixels;
        for (int p = 0; p < pixels; p++) sum += plane[p];
    }
    sums[c] = sum;
}

// Some columns would wait at a barrier that others never reach.
// sizes: cols, unused, rows
// recorded: 256, 1, 256
// grid: (cols + 63) / 64
// block: 64
// args: int[rows * cols], int[cols], rows, cols
// only: interchange
// proposes: share
// declines: not every thread would reach a barrier
__global__ void chosen_columns(const int* a, int* y, int rows, int cols) {
    const int j = blockIdx.x * blockDim.x + threadIdx.x;
    if (j >= cols) return;
    if (y[j] > 0) {
        int sum = 0;
        for (int i = 0; i < rows; i++) sum += a[i * cols + j];
        y[j] = sum;
    }
}

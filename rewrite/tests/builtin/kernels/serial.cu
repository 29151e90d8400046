// Loops whose iterations have to stay in order.

// sizes: rows, unused, cols
// recorded: 256, 1, 256
// grid: (rows + 63) / 64
// block: 64
// args: float[rows * cols], float[cols], float[rows * cols], float[rows], rows, cols
// proposes: mark, unroll, load, read, stage
// tuned: yes
__global__ void running_sum(const float* in, const float* weight, float* out, float* total, int rows, int cols) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = total[row];
    for (int j = 0; j < cols; j++) {
        const int at = row * cols + j;
        sum += weight[j] * in[at];
        out[at] = sum;
    }
    total[row] = sum;
}

// sizes: rows, unused, cols
// recorded: 256, 1, 256
// grid: (rows + 63) / 64
// block: 64
// args: int[rows * (cols + 1)], int[rows * (cols + 1)], int[rows * (cols + 1)], rows, cols + 1
// instance: <int>
// proposes: mark, unroll, load, read, stage
// contains: x_prev = n > 1 ? x[i * n] : T();
// snapshot: read ahead
// snapshot: stage the rows
template <typename T>
__global__ void forward_sweep(T* a, T* b, T* x, int rows, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int j;
    if (i > 0 && i < rows) {
        x[i * n] = 1;
        for (j = 1; j < n; j++) {
            x[i * n + j] = x[i * n + j] - x[i * n + (j - 1)] + a[i * n + j] * b[i * n + (j - 1)];
            b[i * n + j] += a[i * n + j] - b[i * n + (j - 1)];
        }
        x[i * n] = x[i * n + n - 1];
    }
}
template __global__ void forward_sweep<int>(int*, int*, int*, int, int);

// sizes: rows, unused, n
// recorded: 256, 1, 256
// grid: (rows + 63) / 64
// block: 64
// args: double[rows * n], double[rows * n], rows, n
// proposes: mark, unroll, load, read, stage
__global__ void backward_sweep(const double* a, double* x, int rows, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < rows) {
        for (int j = 0; j < n - 2; j++)
            x[i * n + (n - j - 2)] = x[i * n + (n - 2 - j)] - x[i * n + (n - 2 - j - 1)] * a[i * n + (n - j - 3)];
    }
}

// sizes: cols, unused, rows
// recorded: 256, 1, 256
// grid: (cols + 63) / 64
// block: 64
// args: int[rows * cols], rows, cols
// proposes: read
// declines: walks no row
__global__ void down_columns(int* a, int rows, int cols) {
    const int j = blockIdx.x * blockDim.x + threadIdx.x;
    if (j >= cols) return;
    for (int i = 2; i < rows; i++) {
        if (i % 3 == 0) a[i * cols + j] += a[(i - 1) * cols + j];
        else a[i * cols + j] = max(a[i * cols + j], a[(i - 2) * cols + j]);
    }
}

// Both sweeps of many tridiagonal systems, whose rows are interleaved.
// sizes: systems, unused, rows
// recorded: 256, 1, 256
// grid: (systems + 63) / 64
// block: 64
// args: int[systems * (rows + 1)], int[systems * (rows + 1)], systems, rows
// only: scalar
// proposes: read
// contains: x_prev = x_ahead[step];
// contains: x[last - systems - back] = 
__global__ void two_sweeps(const int* lower, int* x, int systems, int rows) {
    const int own = blockIdx.x * blockDim.x + threadIdx.x;
    if (own >= systems) return;
    const int last = rows * systems + own;
    for (int at = own + systems; at <= last; at += systems) x[at] -= lower[at] * x[at - systems];
    for (int at = last - systems; at >= own; at -= systems) x[at] ^= x[at + systems];
}

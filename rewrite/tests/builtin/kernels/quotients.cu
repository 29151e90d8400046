// Float divisions by one divisor. It is a power of two here, so that a reciprocal changes no bit.

// sizes: rows, unused, cols
// grid: (rows + 63) / 64
// block: 64
// args: float[rows * cols], float[rows * cols], rows, cols, 4
// only: scalar
// proposes: multiply
// snapshot: reciprocal
__global__ void scaled_rows(const float* x, float* y, int rows, int cols, int parts) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float width = parts;
    for (int k = 0; k < cols; k++) {
        float scaled = x[row * cols + k] / width / 2.0f;
        scaled /= parts;
        y[row * cols + k] = expf(scaled) + 1 / width;
    }
}

// sizes: rows, unused, cols
// grid: (rows + 63) / 64
// block: 64
// args: float[rows * cols], float[rows * cols], rows, cols, 49
// only: scalar
// declines: a quotient's last bit may decide
__global__ void cells(const float* x, float* y, int rows, int cols, int parts) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    for (int k = 0; k < cols; k++) {
        float position = x[row * cols + k] / parts, shifted = position + 1;
        int cell = shifted;
        y[row * cols + k] = cell + acosf(x[k] / rows) + (x[k] / cols > 1 ? 1 : 2);
    }
}

// sizes: m, n, unused
// grid: (m * n + 255) / 256
// block: 256
// args: float[m * n], double[m * n], m, n
// only: scalar
// tolerance: 1e-6
// proposes: multiply
// snapshot: powers
__global__ void small_powers(const float* x, double* y, int m, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < m * n) y[i] = powf(x[i], 2) + pow(y[i] + powf(x[i] - 1, 2.0f), 3) + powf(x[i], 5);
}

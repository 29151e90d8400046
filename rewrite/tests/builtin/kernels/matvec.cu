// sizes: rows, cols
// grid: (rows + 127) / 128
// block: 128
// args: float[rows * cols], float[cols], float[rows], float[rows], float[rows], float[rows], rows, cols
// proposes: keep, reshape, load, share
// contains: __shfl_xor_sync
constexpr int THREADS = 2 * 64;

__global__ void matvec(const float* a, const float* x, const float* bias, float* y, float* norm, float* peak,
                       int rows, int cols) {
    int row = blockIdx.x * THREADS + threadIdx.x;
    if (row < rows) {
        float dot = bias[row], largest = -1e30f;
        norm[row] *= 2;
        for (int j = 0; j < cols; j++) {
            const float value = a[row * cols + j];
            dot = dot + value * x[j];
            if (value > 0) norm[row] += value;
            largest = fmaxf(largest, value);
        }
        y[row] = dot;
        peak[row] = largest;
    }
}

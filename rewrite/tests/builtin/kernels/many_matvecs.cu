// sizes: rows, count, cols
// grid: (rows + 31) / 32, (count + 1) / 2
// block: 32, 2
// args: double[count * rows * cols], double[count * cols], double[count * rows], rows, count, cols
// proposes: keep, unroll, load, share
__global__ void many_matvecs(const double* a, const double* x, double* y, int rows, int count, int cols) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    const int b = blockIdx.y * blockDim.y + threadIdx.y;
    if (b >= count || row >= rows || row == b) return;
    const int half = cols / 2;
    y[b * rows + row] = 0.0;
    for (long j = -half; j < half; j++)
        y[b * rows + row] -= a[(b * rows + row) * cols + half + j] * x[b * cols + half + j];
}

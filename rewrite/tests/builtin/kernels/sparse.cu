// sizes: rows
// grid: (rows + 127) / 128
// block: 128
// args: ascending[rows + 1], index[40 * rows + 8], float[40 * rows + 8], float[8], float[rows], rows
// proposes: keep, reshape, unroll, load, share
__global__ void sparse(const int* starts, const int* columns, const float* values, const float* x, float* y, int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    int end = starts[row + 1];
    for (int at = starts[row]; at < end; at++)
        y[row] += values[at] * x[columns[at]];
}

// sizes: m, n, k
// grid: m
// block: n
// args: char[m * k], char[k * n], int[m * n], n, k
// proposes: reshape, unroll, load, share, tile, tile
// contains: // arg: unsigned row_count = old_grid.x
__global__ void unguarded(const signed char* a, const signed char* b, int* c, int n, int k) {
    int row = blockIdx.x;
    int col = threadIdx.x;
    int dot = 0;
    for (int i = 0; i < k; i++)
        dot += a[row * k + i] * b[i * n + col];
    c[row * n + col] = dot;
}

// sizes: rows, columns, unused
// recorded: 1024, 1024, 1
// grid: (rows * columns + 255) / 256
// block: 256
// args: float[rows * columns + 256], float[rows * columns + 256]
// only: coarsen
// proposes: coarsen
// contains: // arg: size_t i_count = (size_t)old_grid.x * old_block.x
__global__ void wide_index(const float* in, float* out) {
    const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 2 * in[i];
}

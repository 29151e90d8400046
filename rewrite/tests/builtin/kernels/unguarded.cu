// sizes: m, n, k
// grid: m
// block: n
// args: char[m * k], char[k * n], int[m * n], n, k
// proposes: reshape, unroll, load, share, tile, tile
// contains: // arg: int row_count = old_grid.x
__global__ void unguarded(const signed char* a, const signed char* b, int* c, int n, int k) {
    int row = blockIdx.x;
    int col = threadIdx.x;
    int dot = 0;
    for (int i = 0; i < k; i++)
        dot += a[row * k + i] * b[i * n + col];
    c[row * n + col] = dot;
}

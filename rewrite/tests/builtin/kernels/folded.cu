// sizes: m, n, k
// grid: (m + 15) / 16, (n + 15) / 16
// block: 16 * 16
// args: float[m * k], float[k * n], float[m * n], m, n, k
// instance: <16>
// proposes: reshape, unroll, load, share, tile, tile
// contains: a_tile[threadIdx.y][ii]
__device__ __forceinline__ int at(int row, int col, int width) { return row * width + col; }

template <const int SIZE>
__global__ void folded(const float* a, const float* b, float* c, int m, int n, int k) {
    const int row = blockIdx.x * SIZE + (threadIdx.x / SIZE);
    const int col = blockIdx.y * SIZE + (threadIdx.x % SIZE);
    if (row < m && col < n) {
        float dot{0};
        for (auto i = 0; i != k; ++i) dot += a[at(row, i, k)] * b[at(i, col, n)];
        c[row * n + col] = dot;
    }
}

void* folded_by_16 = (void*)folded<16>;

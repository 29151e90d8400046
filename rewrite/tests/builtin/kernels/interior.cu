// sizes: m, n, k
// grid: n / 32 + 1, m / 8 + 1, 2
// block: 32, 8, 2
// args: float[3 * m * k * (n > 1)], float[k * n], float[3 * m * n], m, n, k, layers = 3
// proposes: reshape, unroll, load, share, tile, tile
// contains: if (layer >= layers - 1 || n - 1 <= 0)
__global__ void interior(const float* a, const float* b, float* c, int m, int n, int k, int layers) {
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    int i = blockIdx.y * blockDim.y + threadIdx.y;
    int layer = blockIdx.z * blockDim.z + threadIdx.z;
    if (i >= 0 && i < m && j < n - 1 && layer < layers - 1) {
        float slope = 0;
        for (int p = 0; p < k; p++)
            slope += a[(layer * m + i) * k + p] * (b[p * n + j + 1] - b[p * n + j]);
        c[(layer * m + i) * n + j] = slope;
    }
}

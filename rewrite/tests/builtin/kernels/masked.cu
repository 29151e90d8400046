// sizes: m, n, k
// grid: (n + 15) / 16, (m + 15) / 16
// block: 16, 16
// args: float[m * k], float[k * n], float[m * n], float[m * n], m, n, k
// proposes: reshape, unroll, load, read, tile
// declines: not shared along a row or column
__global__ void masked(const float* a, const float* b, const float* floor, float* c, int m, int n, int k) {
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    int i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < m && j < n) {
        float state = 0;
        for (int p = 0; p < k; p++)
            state = fmaxf(floor[i * n + j], a[i * k + p] * b[p * n + j] - state);
        c[i * n + j] = state;
    }
}

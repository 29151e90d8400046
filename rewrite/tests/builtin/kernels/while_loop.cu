// sizes: m, n, k
// grid: (n + 15) / 16, (m + 15) / 16
// block: 16, 16
// args: float[m * k], float[k * n], float[m * n], m, n, k
// proposes: keep, reshape, unroll, load, share, tile, tile
__global__ void while_loop(const float* a, const float* b, float* c, int m, int n, int k) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= m) {
        return;
    } else {
        unsigned step = 0;
        float* out = c + y * n + x;
        while (step < k) {
            *out += *(a + y * k + step) * b[step * n + x];
            ++step;
        }
    }
}

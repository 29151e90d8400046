// sizes: m, n
// grid: (m + 63) / 64
// block: 64
// args: float[n * m], float[m * m], m, n
// proposes: keep, unroll, load, share, move, tile
// contains: float out_value = 0;
__global__ void gram(const float* data, float* out, int m, int n) {
    int a = blockIdx.x * blockDim.x + threadIdx.x;
    if (a >= m) return;
    for (int b = a; b < m; b++) {
        out[a * m + b] = 0;
        for (int i = 0; i < n; i++)
            out[a * m + b] += data[i * m + a] * data[i * m + b];
        out[b * m + a] = out[a * m + b];
    }
}

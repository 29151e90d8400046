// sizes: M, N, K
// grid: (M * N + 255) / 256
// block: 256
// args: float[M * K], float[K * N], float[N], float[M * N], M, N, K
// proposes: reshape, give, unroll, load, share, spread, tile, tile
__global__ void flat_bias(const float* x, const float* w, const float* bias, float* y, int M, int N, int K) {
    int idx = blockIdx.x * blockDim.x + threadIdx.x;
    if (idx < M * N) {
        int r = idx / N;
        int c = idx % N;
        float acc = bias[c];
        for (int k = 0; k < K; k++) acc = fmaf(x[r * K + k], w[k * N + c], acc);
        y[idx] = acc > 0.f ? acc : 0.f;
    }
}

// sizes: m, n, samples
// grid: (n + 15) / 16, (m + 15) / 16
// block: 16, 16
// args: float[samples * m], float[samples * n], float[m + n], float[samples], float[m * n], float[m * n], m, n, samples
// proposes: keep, reshape, load, share, tile, tile
__global__ void covariance(const float* x, const float* y, const float* mean, const float* weight,
                           float* cov, float* spread, int m, int n, int samples) {
    const int j = blockIdx.x * blockDim.x + threadIdx.x;
    const int i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i >= m || j >= n) return;
    const int cell = i * n + j;
    cov[cell] = 0.0f;
    spread[cell] = 1.0f;
    for (int s = 1; s < samples; s++) {
        float product = (x[s * m + i] - mean[i]) * (y[s * n + j] - mean[m + j]);
        cov[cell] += weight[s] * product;
        if (i != j && s > 2) spread[cell] = fmaxf(spread[cell], product);
    }
    cov[cell] /= 4;
}

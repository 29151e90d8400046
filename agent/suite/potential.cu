// Reductions: the pull of all bodies on each.
__global__ void potential(const float* px, const float* py, const float* mass, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = 0;
    for (int j = 0; j < n; j++) {
        float dx = px[j] - px[i], dy = py[j] - py[i];
        sum += mass[j] * rsqrtf(dx * dx + dy * dy + 0.01f);
    }
    out[i] = sum;
}

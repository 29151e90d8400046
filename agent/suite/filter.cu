// Stencils: a finite impulse response.
__global__ void filter(const float* in, const float* taps, float* out, int n, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    out[i] = 0;
    for (int k = 0; k < count && k <= i; k++) out[i] += taps[k] * in[i - k];
}

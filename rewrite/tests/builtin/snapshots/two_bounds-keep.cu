__global__ void two_bounds(const int* in, const int* weights, int* out, int n, int taps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int out_value = 0;
    for (int k = 0; k < taps && k <= i; k++) {
        if (weights[k] != 0) out_value += weights[k] * in[i - k];
    }
    out[i] = out_value;
}

// Machine learning: squared distances between two sets of points.
__global__ void distances(const float* p, const float* q, float* out, int m, int n, int dims) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= m) return;
    float sum = 0;
    for (int k = 0; k < dims; k++) {
        float gap = p[y * dims + k] - q[x * dims + k];
        sum += gap * gap;
    }
    out[y * n + x] = sum;
}

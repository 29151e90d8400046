// Linear algebra: c = a * b.
__global__ void product(const float* a, const float* b, float* c, int m, int n, int depth) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= m || y >= n) return;
    float sum = 0;
    for (int k = 0; k < depth; k++) sum += a[x * depth + k] * b[k * n + y];
    c[x * n + y] = sum;
}

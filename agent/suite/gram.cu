// Linear algebra: c += a * transpose(a).
__global__ void gram(const float* a, float* c, int n, int depth) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    for (int k = 0; k < depth; k++) c[y * n + x] += a[y * depth + k] * a[x * depth + k];
}

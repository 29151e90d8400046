// Linear algebra: a += scale * u * transpose(v).
__global__ void outer_update(float* a, const float* u, const float* v, float scale, int rows, int cols) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < rows && y < cols) a[x * cols + y] += scale * u[x] * v[y];
}

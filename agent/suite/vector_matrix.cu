// Linear algebra: out += x * a.
__global__ void vector_matrix(const float* a, const float* x, float* out, int rows, int cols) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= cols) return;
    for (int row = 0; row < rows; row++) out[i] += x[row] * a[row * cols + i];
}

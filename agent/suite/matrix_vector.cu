// Linear algebra: out = a * x.
__global__ void matrix_vector(const float* a, const float* x, float* out, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int col = 0; col < cols; col++) sum += a[row * cols + col] * x[col];
    out[row] = sum;
}

// Irregular access: a sparse product, with a fixed count in each row.
__global__ void sparse_rows(const float* values, const int* columns, const float* x, float* out, int rows, int count) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int k = 0; k < count; k++) sum += values[row * count + k] * x[columns[row * count + k]];
    out[row] = sum;
}

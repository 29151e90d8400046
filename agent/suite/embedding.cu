// Irregular access: a row of a table for each token.
__global__ void embedding(const float* table, const int* tokens, float* out, int rows, int dims) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    for (int k = 0; k < dims; k++) out[row * dims + k] = table[tokens[row] * dims + k];
}

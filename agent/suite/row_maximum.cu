// Reductions: the largest of each row.
__global__ void row_maximum(const float* in, float* out, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float most = in[row * cols];
    for (int col = 1; col < cols; col++) most = fmaxf(most, in[row * cols + col]);
    out[row] = most;
}

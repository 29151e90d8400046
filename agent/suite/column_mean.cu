// Reductions: the mean of each column.
__global__ void column_mean(const float* in, float* mean, int rows, int cols) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= cols) return;
    mean[i] = 0;
    for (int row = 0; row < rows; row++) mean[i] += in[row * cols + i];
    mean[i] /= rows;
}

// Stencils: exponential smoothing along each row.
__global__ void recurrence(const float* in, float* out, float keep, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    out[row * cols] = in[row * cols];
    for (int col = 1; col < cols; col++) {
        out[row * cols + col] = keep * out[row * cols + col - 1] + in[row * cols + col];
    }
}

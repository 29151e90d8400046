__global__ void scaled_rows(const float* x, float* y, int rows, int cols, int parts) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float width = parts;
    for (int k = 0; k < cols; k++) {
        float scaled = x[row * cols + k] * (1.0f / width) / 2.0f;
        scaled *= 1.0f / parts;
        y[row * cols + k] = expf(scaled) + 1 / width;
    }
}

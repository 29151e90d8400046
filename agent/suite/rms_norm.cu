// Machine learning: each row over its root mean square.
__global__ void rms_norm(const float* in, const float* weight, float* out, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float squares = 0;
    for (int col = 0; col < cols; col++) squares += in[row * cols + col] * in[row * cols + col];
    float scale = rsqrtf(squares / cols + 1e-5f);
    for (int col = 0; col < cols; col++) out[row * cols + col] = in[row * cols + col] * scale * weight[col];
}

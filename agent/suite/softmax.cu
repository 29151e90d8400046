// Machine learning: softmax of each row.
__global__ void softmax(const float* in, float* out, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float most = -INFINITY, sum = 0;
    for (int col = 0; col < cols; col++) most = fmaxf(most, in[row * cols + col]);
    for (int col = 0; col < cols; col++) sum += expf(in[row * cols + col] - most);
    for (int col = 0; col < cols; col++) out[row * cols + col] = expf(in[row * cols + col] - most) / sum;
}

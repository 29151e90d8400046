// Machine learning: a bias for each column, then ReLU.
__global__ void bias_relu(float* values, const float* bias, int rows, int cols) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < rows * cols) values[i] = fmaxf(values[i] + bias[i % cols], 0.0f);
}

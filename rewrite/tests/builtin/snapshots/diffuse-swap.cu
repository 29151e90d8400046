// grid: (max(cols - 1, 1) + old_block.x - 1) / old_block.x, (max(rows - 1, 1) + old_block.y - 1) / old_block.y
__global__ void diffuse(const float* in, float* out, int rows, int cols) {
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row > 0 && row < rows - 1 && col > 0 && col < cols - 1) {
        int at = row * cols + col;
        out[at] = 2 * in[at] + 3 * in[at - 1] - in[at + 1] + 5 * in[at - cols] + in[at + cols];
    }
}

// grid: (max(cols - 1, 1) + BLOCK_X - 1) / BLOCK_X, (max(rows - 1, 1) + BLOCK_Y - 1) / BLOCK_Y
// block: BLOCK_X, BLOCK_Y
constexpr int BLOCK_X = 32;  // threads of a block along x
constexpr int BLOCK_Y = 8;  // threads of a block along y

__global__ void diffuse(const float* in, float* out, int rows, int cols) {
    int row = blockIdx.y * BLOCK_Y + threadIdx.y;
    int col = blockIdx.x * BLOCK_X + threadIdx.x;
    if (row > 0 && row < rows - 1 && col > 0 && col < cols - 1) {
        int at = row * cols + col;
        out[at] = 2 * in[at] + 3 * in[at - 1] - in[at + 1] + 5 * in[at - cols] + in[at + cols];
    }
}

// grid: (n + BLOCK_X - 1) / BLOCK_X, (m + BLOCK_Y - 1) / BLOCK_Y
// block: BLOCK_X, BLOCK_Y
constexpr int BLOCK_X = 32;  // threads of a block along x
constexpr int BLOCK_Y = 8;  // threads of a block along y

__global__ void index_by_helper(const float* in, float* out, int m, int n) {
    int row = blockIdx.y * BLOCK_Y + threadIdx.y;
    int column = blockIdx.x * BLOCK_X + threadIdx.x;
    if (row < m && column < n) out[flat(row, column, n)] = 2 * in[flat(row, column, n)];
}

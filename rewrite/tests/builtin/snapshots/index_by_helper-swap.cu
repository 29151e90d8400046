// grid: (n + old_block.x - 1) / old_block.x, (m + old_block.y - 1) / old_block.y
__global__ void index_by_helper(const float* in, float* out, int m, int n) {
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < m && column < n) out[flat(row, column, n)] = 2 * in[flat(row, column, n)];
}

// grid: (cols + TILE - 1) / TILE, (rows + TILE - 1) / TILE, old_grid.z
// block: TILE, PASS_ROWS
// tune: TILE = 32, 64
// tune: PASS_ROWS = 4, 8, 16
constexpr int TILE = 32;  // rows and columns of a tile
constexpr int PASS_ROWS = 8;  // rows of a tile that a block moves at once

__global__ void __launch_bounds__(TILE * PASS_ROWS) transpose(float* out, const float* __restrict__ in, const float* __restrict__ scale, int rows, int cols) {
    int plane = blockIdx.z;
    // The extra column puts the elements of each column in different banks.
    __shared__ float tile[TILE][TILE + 1];

    #pragma unroll
    for (int r = 0; r < TILE; r += PASS_ROWS) {
        int x = blockIdx.x * TILE + threadIdx.x;
        int y = blockIdx.y * TILE + r + threadIdx.y;
        int from = (plane * rows + y) * cols + x;
        tile[r + threadIdx.y][threadIdx.x] = x < cols && y < rows && x != y ? in[from] : 0;
    }
    __syncthreads();

    #pragma unroll
    for (int r = 0; r < TILE; r += PASS_ROWS) {
        int x = blockIdx.x * TILE + r + threadIdx.y;
        int y = blockIdx.y * TILE + threadIdx.x;
        int to = (plane * cols + x) * rows + y;
        if (x < cols && y < rows && x != y) {
            out[to] = scale[y] * tile[threadIdx.x][r + threadIdx.y];
        }
    }
}

// grid: (old_grid.x + BLOCKS_X - 1) / BLOCKS_X, (old_grid.y + BLOCKS_Y - 1) / BLOCKS_Y, old_grid.z
// arg: unsigned blocks_x = old_grid.x
// arg: unsigned blocks_y = old_grid.y
// tune: BLOCKS_X = 1, 2, 4, 8
// tune: BLOCKS_Y = 1, 2, 4, 8
constexpr int BLOCKS_X = 8;  // tiles per block
constexpr int BLOCKS_Y = 8;  // tiles per block

__global__ void tiled_product(const float* __restrict__ a, const float* __restrict__ b, float* c, int m, int n, int k, unsigned blocks_x, unsigned blocks_y) {
    int tx = threadIdx.x, ty = threadIdx.y;
    __shared__ float left[BLOCKS_Y][TILE][TILE];
    __shared__ float right[BLOCKS_X][TILE][TILE];
    float sum[BLOCKS_Y][BLOCKS_X];
    #pragma unroll
    for (int item_x = 0; item_x < BLOCKS_X; item_x++) {
        #pragma unroll
        for (int item_y = 0; item_y < BLOCKS_Y; item_y++) {
            sum[item_y][item_x] = 0;
        }
    }
    for (int first = 0; first < k; first += TILE) {
        bool all_pass = true;
        bool all_pass3 = true;
        #pragma unroll
        for (int item_y = 0; item_y < BLOCKS_Y; item_y++) {
            all_pass3 = all_pass3 && (int)(min(blockIdx.y * BLOCKS_Y + item_y, blocks_y - 1) * TILE + ty) < m && first + tx < k;
        }
        if (all_pass3) {
            // Interior: the whole group is in range, with no further tests.
            float a_items[BLOCKS_Y];
            #pragma unroll
            for (int item_y = 0; item_y < BLOCKS_Y; item_y++) {
                a_items[item_y] = a[(int)(min(blockIdx.y * BLOCKS_Y + item_y, blocks_y - 1) * TILE + ty) * k + first + tx];
            }
            #pragma unroll
            for (int item_y = 0; item_y < BLOCKS_Y; item_y++) {
                left[item_y][ty][tx] = a_items[item_y];
            }
        } else {
            // Boundary: one at a time.
            #pragma unroll 1
            for (int item_y = 0; item_y < BLOCKS_Y; item_y++) {
                const unsigned block_y = min(blockIdx.y * BLOCKS_Y + item_y, blocks_y - 1);
                int row = block_y * TILE + ty;
                left[item_y][ty][tx] = row < m && first + tx < k ? a[row * k + first + tx] : 0.0f;
            }
        }
        #pragma unroll
        for (int item_x = 0; item_x < BLOCKS_X; item_x++) {
            all_pass = all_pass && first + ty < k && (int)(min(blockIdx.x * BLOCKS_X + item_x, blocks_x - 1) * TILE + tx) < n;
        }
        if (all_pass) {
            // Interior: the whole group is in range, with no further tests.
            float b_items[BLOCKS_X];
            #pragma unroll
            for (int item_x = 0; item_x < BLOCKS_X; item_x++) {
                b_items[item_x] = b[(first + ty) * n + (int)(min(blockIdx.x * BLOCKS_X + item_x, blocks_x - 1) * TILE + tx)];
            }
            #pragma unroll
            for (int item_x = 0; item_x < BLOCKS_X; item_x++) {
                right[item_x][ty][tx] = b_items[item_x];
            }
        } else {
            // Boundary: one at a time.
            #pragma unroll 1
            for (int item_x = 0; item_x < BLOCKS_X; item_x++) {
                const unsigned block_x = min(blockIdx.x * BLOCKS_X + item_x, blocks_x - 1);
                int col = block_x * TILE + tx;
                right[item_x][ty][tx] = first + ty < k && col < n ? b[(first + ty) * n + col] : 0.0f;
            }
        }
        __syncthreads();
        for (int j = 0; j < TILE; j++) {
            #pragma unroll
            for (int item_x = 0; item_x < BLOCKS_X; item_x++) {
                #pragma unroll
                for (int item_y = 0; item_y < BLOCKS_Y; item_y++) {
                    sum[item_y][item_x] += left[item_y][ty][j] * right[item_x][j][tx];
                }
            }
        }
        __syncthreads();
    }
    bool all_pass[BLOCKS_Y];
    #pragma unroll
    for (int item_y = 0; item_y < BLOCKS_Y; item_y++) {
        all_pass[item_y] = true;
    }
    #pragma unroll
    for (int item_x = 0; item_x < BLOCKS_X; item_x++) {
        #pragma unroll
        for (int item_y = 0; item_y < BLOCKS_Y; item_y++) {
            const unsigned block_y = min(blockIdx.y * BLOCKS_Y + item_y, blocks_y - 1);
            int row = block_y * TILE + ty;
            all_pass[item_y] = all_pass[item_y] && row < m && (int)(min(blockIdx.x * BLOCKS_X + item_x, blocks_x - 1) * TILE + tx) < n && blockIdx.x * BLOCKS_X + item_x < blocks_x;
        }
    }
    #pragma unroll
    for (int item_y = 0; item_y < BLOCKS_Y; item_y++) {
        const unsigned block_y = min(blockIdx.y * BLOCKS_Y + item_y, blocks_y - 1);
        int row = block_y * TILE + ty;
        if (all_pass[item_y]) {
            #pragma unroll
            for (int item_x = 0; item_x < BLOCKS_X; item_x++) {
                const unsigned block_x = min(blockIdx.x * BLOCKS_X + item_x, blocks_x - 1);
                int col = block_x * TILE + tx;
                if (blockIdx.y * BLOCKS_Y + item_y < blocks_y) {
                    c[row * n + col] = sum[item_y][item_x];
                }
            }
        } else {
            #pragma unroll
            for (int item_x = 0; item_x < BLOCKS_X; item_x++) {
                const unsigned block_x = min(blockIdx.x * BLOCKS_X + item_x, blocks_x - 1);
                int col = block_x * TILE + tx;
                if (row < m && col < n) {
                    if (blockIdx.x * BLOCKS_X + item_x < blocks_x) {
                        if (blockIdx.y * BLOCKS_Y + item_y < blocks_y) {
                            c[row * n + col] = sum[item_y][item_x];
                        }
                    }
                }
            }
        }
    }
}

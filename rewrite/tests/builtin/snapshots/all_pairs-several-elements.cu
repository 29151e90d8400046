// grid: (old_grid.x * old_block.x + ITEMS * BLOCK_X - 1) / (ITEMS * BLOCK_X), (old_block.y + BLOCK_Y - 1) / BLOCK_Y
// block: BLOCK_X, BLOCK_Y
// arg: unsigned block_size = old_block.x
// arg: unsigned x_extent = old_grid.x * old_block.x
// arg: unsigned y_extent = old_block.y
// tune: ITEMS = 2, 4, 8
constexpr int ITEMS = 4;  // elements per thread
constexpr int BLOCK_X = 32;  // threads per block along x
constexpr int BLOCK_Y = 2;  // threads per block along y

__global__ void all_pairs(const Body* __restrict__ bodies, const Body* __restrict__ others, float* __restrict__ force, int n, int m, unsigned block_size, unsigned x_extent, unsigned y_extent) {
    const unsigned first = blockIdx.x * ITEMS * BLOCK_X + threadIdx.x;
    #pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        if (blockIdx.y * BLOCK_Y + threadIdx.y >= y_extent) continue;
        if (first + item * BLOCK_X >= x_extent) continue;
        int i = (first + item * BLOCK_X) / block_size * 64 + (blockIdx.y * BLOCK_Y + threadIdx.y) * block_size + (first + item * BLOCK_X) % block_size;
        if (i < n) {
            const Body own = bodies[i];
            float sum = 0;
            for (int j = 0; j < m; j++) {
                sum += own.pull(others[j]);
                #ifdef DAMPED
                        sum *= 0.5f;
                #endif
            }
            clamp_in_place(&sum, 16);
            force[i] = sum;
        }
    }
}

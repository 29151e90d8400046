// grid: (old_grid.x + WARPS - 1) / WARPS, old_grid.y, old_grid.z
// block: 32, WARPS
// shared: 0
// arg: unsigned blocks_x = old_grid.x
// tune: WARPS = 2, 4, 8
constexpr int ITEMS = 4;  // neighbouring elements for each thread
constexpr int WARPS = 4;  // rows for each block

// The sum over a warp, in each of its lanes.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value += __shfl_xor_sync(0xffffffffu, value, offset);
    }
    return value;
}

__global__ void center_rows(const float* __restrict__ x, float* y, int cols, unsigned blocks_x) {
    // Each warp works on a piece of its own.
    const unsigned block_x = blockIdx.x * WARPS + threadIdx.y;
    if (block_x >= blocks_x) return;
    __shared__ float shift[WARPS];
    const float* row = x + block_x * cols;
    float own = 0;
    for (int first_c = threadIdx.x * ITEMS; first_c < cols; first_c += blockDim.x * ITEMS) {
        if (first_c + (ITEMS - 1) < cols && (size_t)&row[first_c] % 16 == 0) {
            alignas(16) float x_items[ITEMS];
            *(float4*)x_items = *(const float4*)&row[first_c];
            #pragma unroll
            for (int turn = 0; turn < ITEMS; turn++) {
                own += x_items[turn];
            }
        } else {
            #pragma unroll 1
            for (int turn = 0; turn < ITEMS; turn++) {
                int c = first_c + turn;
                if (c < cols) {
                    own += row[c];
                }
            }
        }
    }
    const float block_total = warp_sum<float>(own);
    __syncwarp();
    if (threadIdx.x == 0) shift[threadIdx.y] = block_total * 2;
    __syncwarp();
    for (int first_c2 = threadIdx.x * ITEMS; first_c2 < cols; first_c2 += blockDim.x * ITEMS) {
        if (first_c2 + (ITEMS - 1) < cols &&
            ((size_t)&row[first_c2] | (size_t)&y[block_x * cols + first_c2]) % 16 == 0) {
            alignas(16) float x_items2[ITEMS], y_items[ITEMS];
            *(float4*)x_items2 = *(const float4*)&row[first_c2];
            #pragma unroll
            for (int turn2 = 0; turn2 < ITEMS; turn2++) {
                y_items[turn2] = x_items2[turn2] - shift[threadIdx.y];
            }
            *(float4*)&y[block_x * cols + first_c2] = *(float4*)y_items;
        } else {
            #pragma unroll 1
            for (int turn2 = 0; turn2 < ITEMS; turn2++) {
                int c = first_c2 + turn2;
                if (c < cols) {
                    y[block_x * cols + c] = row[c] - shift[threadIdx.y];
                }
            }
        }
    }
}

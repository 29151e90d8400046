// grid: (old_grid.x + WARPS - 1) / WARPS, old_grid.y, old_grid.z
// block: 32, WARPS
// arg: unsigned segment_count = old_grid.x
// tune: WARPS = 2, 4, 8
constexpr int BLOCK_WIDTH = 128;  // the block size that the indices below assume
constexpr int ITEMS = BLOCK_WIDTH / 32;  // elements per thread
constexpr int WARPS = 4;  // warps per block, one for each segment

// Returns the sum over the warp to every lane.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value += __shfl_xor_sync(0xffffffffu, value, offset);
    }
    return value;
}

__global__ void interleaved_tree(const int* in, int* out, unsigned n, unsigned segment_count) {
    // Each warp handles one segment of the data, with no help from the others.
    const unsigned segment = blockIdx.x * WARPS + threadIdx.y;
    if (segment >= segment_count) return;
    int thread_total = 0;
    const auto in_offset = segment * BLOCK_WIDTH + threadIdx.x * ITEMS;
    if (segment * BLOCK_WIDTH + (threadIdx.x * ITEMS + (ITEMS - 1)) < n &&
        (size_t)&in[in_offset] % 16 == 0) {
        // In range and aligned: use vector accesses.
        alignas(16) int in_vec[ITEMS];
        *(int4*)in_vec = *(const int4*)&in[in_offset];
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            int cells;
            cells = in_vec[item];
            thread_total += cells;
        }
    } else {
        // Tail or unaligned: one element at a time.
        #pragma unroll 1
        for (int item = 0; item < ITEMS; item++) {
            const unsigned thread = threadIdx.x * ITEMS + item;
            int cells;
            unsigned i = segment * BLOCK_WIDTH + thread;
            if (i < n) {
                cells = in[i];
            } else {
                cells = 0;
            }
            thread_total += cells;
        }
    }
    const int block_total = warp_sum<int>(thread_total);
    if (threadIdx.x == 0) out[segment] = block_total;
}

// grid: (old_grid.x + WARPS - 1) / WARPS, old_grid.y, old_grid.z
// block: 32, WARPS
// shared: 0
// arg: unsigned segment_count = old_grid.x
// tune: WARPS = 2, 4, 8
constexpr int ITEMS = 4;  // consecutive elements per thread
constexpr int WARPS = 4;  // rows per block, one for each warp

// Returns the sum over the warp to every lane.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value += __shfl_xor_sync(0xffffffffu, value, offset);
    }
    return value;
}

__global__ void center_rows(const float* __restrict__ x, float* y, int cols, unsigned segment_count) {
    // Each warp handles one segment of the data, with no help from the others.
    const unsigned segment = blockIdx.x * WARPS + threadIdx.y;
    if (segment >= segment_count) return;
    __shared__ float shift[WARPS];
    const float* row = x + segment * cols;
    float own = 0;
    for (int first_c = threadIdx.x * ITEMS; first_c < cols; first_c += blockDim.x * ITEMS) {
        if (first_c + (ITEMS - 1) < cols && (size_t)&row[first_c] % 16 == 0) {
            // In range and aligned: use vector accesses.
            const float4 x_vec = *reinterpret_cast<const float4*>(&row[first_c]);
            own += x_vec.x;
            own += x_vec.y;
            own += x_vec.z;
            own += x_vec.w;
        } else {
            // Tail or unaligned: one element at a time.
            for (int c = first_c; c < cols && c - first_c < ITEMS; c++) {
                own += row[c];
            }
        }
    }
    const float block_total = warp_sum<float>(own);
    __syncwarp();
    if (threadIdx.x == 0) shift[threadIdx.y] = block_total * 2;
    __syncwarp();
    for (int first_c = threadIdx.x * ITEMS; first_c < cols; first_c += blockDim.x * ITEMS) {
        if (first_c + (ITEMS - 1) < cols &&
            ((size_t)&row[first_c] | (size_t)&y[segment * cols + first_c]) % 16 == 0) {
            // In range and aligned: use vector accesses.
            const float4 x_vec = *reinterpret_cast<const float4*>(&row[first_c]);
            float4 y_vec;
            y_vec.x = x_vec.x - shift[threadIdx.y];
            y_vec.y = x_vec.y - shift[threadIdx.y];
            y_vec.z = x_vec.z - shift[threadIdx.y];
            y_vec.w = x_vec.w - shift[threadIdx.y];
            *reinterpret_cast<float4*>(&y[segment * cols + first_c]) = y_vec;
        } else {
            // Tail or unaligned: one element at a time.
            for (int c = first_c; c < cols && c - first_c < ITEMS; c++) {
                y[segment * cols + c] = row[c] - shift[threadIdx.y];
            }
        }
    }
}

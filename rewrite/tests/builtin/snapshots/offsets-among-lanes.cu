// grid: (rows + WARPS - 1) / WARPS
// block: 32, WARPS
constexpr int WARPS = 4;  // warps per block; the lanes of a warp split one loop

// The sum over the lanes of a warp up to this one, whose number is threadIdx.x.
template <typename T>
__device__ __forceinline__ T warp_prefix_sum(T value) {
    for (int offset = 1; offset < 32; offset *= 2) {
        const T below = __shfl_up_sync(0xffffffffu, value, offset);
        if (threadIdx.x >= offset) value += below;
    }
    return value;
}

__global__ void offsets(const int* counts, int* starts, int* totals, int rows, int cols) {
    int r = blockIdx.x * WARPS + threadIdx.y;
    if (r >= rows) return;
    int total = r;
    for (int first_c = 0; first_c < cols; first_c += 32) {
        int c = first_c + (int)threadIdx.x;
        const int term = c < cols ? counts[r * cols + c] : 0;
        const int running_total = total + warp_prefix_sum(term);
        if (c < cols) {
            starts[r * cols + c] = running_total - term;
        }
        total = __shfl_sync(0xffffffffu, running_total, 31);
    }
    if (threadIdx.x == 0) {
        totals[r] = total;
    }
}

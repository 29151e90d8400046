// grid: (rows + WARPS - 1) / WARPS
// block: 32, WARPS
constexpr int WARPS = 4;  // warps per block; the lanes of a warp split one loop

__global__ void first_largest(const float* x, float* largest, float* where, int rows, int cols) {
    int row = blockIdx.x * WARPS + threadIdx.y;
    if (row >= rows) return;
    float best = -1;
    int at = -1;
    for (int k = threadIdx.x; k < cols; k += 32) {
        float value = x[row * cols + k];
        if (best < value) {
            best = value;
            at = k;
        }
    }
    // Every lane gets the best of all, and of equal ones the first.
    for (int offset = 16; offset > 0; offset /= 2) {
        const float other_best = __shfl_xor_sync(0xffffffffu, best, offset);
        const int other_at = __shfl_xor_sync(0xffffffffu, at, offset);
        if (other_best > best || (other_best == best && other_at < at)) {
            best = other_best;
            at = other_at;
        }
    }
    if (threadIdx.x != 0) return;
    largest[row] = best;
    where[row] = at;
}

// grid: (rows + WARPS - 1) / WARPS
// block: 32, WARPS
constexpr int WARPS = 4;  // warps per block; the lanes of a warp split one loop

// Returns the sum over the warp to every lane.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value += __shfl_xor_sync(0xffffffffu, value, offset);
    }
    return value;
}

__global__ void keeps_a_table(const float* a, const float* x, float* y, int rows, int cols) {
    int row = blockIdx.x * WARPS + threadIdx.y;
    if (row >= rows) return;
    float sum = 0;
    for (int col = threadIdx.x; col < cols; col += 32) sum += a[row * cols + col] * x[col];
    sum = warp_sum<float>(sum);
    if (threadIdx.x == 0) {
        y[row] = sum;
    }
}

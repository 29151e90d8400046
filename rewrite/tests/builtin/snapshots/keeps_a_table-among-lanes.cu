// grid: (rows + WARPS - 1) / WARPS
// block: 32, WARPS
constexpr int WARPS = 4;  // warps of a block, each for one element

// The sum over LANES neighbouring lanes, in each of them.
template <int LANES, typename T>
__device__ __forceinline__ T lanes_sum(T value, unsigned mask = 0xffffffffu) {
    #pragma unroll
    for (int offset = LANES / 2; offset > 0; offset /= 2) {
        value += __shfl_xor_sync(mask, value, offset);
    }
    return value;
}

__global__ void keeps_a_table(const float* a, const float* x, float* y, int rows, int cols) {
    int row = blockIdx.x * WARPS + threadIdx.y;
    if (row >= rows) return;
    float sum = 0;
    for (int col = threadIdx.x; col < cols; col += 32) {
        sum += a[row * cols + col] * x[col];
    }
    sum = lanes_sum<32, float>(sum);
    if (threadIdx.x == 0) {
        y[row] = sum;
    }
}

// grid: (m + WARPS - 1) / WARPS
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

__global__ void rows_by_helper(const int* a, const int* x, int* y, int m, int n) {
    int i = blockIdx.x * WARPS + threadIdx.y;
    if (i < m) {
        const int* row = a + i * n;
        int result;
        if (n == 0) {
            result = -1;
        } else {
            int sum = 0;
            for (int i2 = threadIdx.x; i2 < n; i2 += 32) sum += row[i2] * x[i2];
            sum = warp_sum<int>(sum);
            result = sum;
        }
        if (threadIdx.x == 0) {
            y[i] = 2 * result;
        }
    }
}

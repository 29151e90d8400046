// grid: (m + WARPS - 1) / WARPS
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

__global__ void rows_by_helper(const int* __restrict__ a, const int* __restrict__ x, int* y, int m, int n) {
    int i = blockIdx.x * WARPS + threadIdx.y;
    if (i < m) {
        const int* row = a + i * n;
        int result;
        if (n == 0) {
            result = -1;
        } else {
            int sum = 0;
            for (int i2 = threadIdx.x; i2 < n; i2 += 32) {
                sum += row[i2] * x[i2];
            }
            sum = lanes_sum<32, int>(sum);
            result = sum;
        }
        if (threadIdx.x == 0) {
            y[i] = 2 * result;
        }
    }
}

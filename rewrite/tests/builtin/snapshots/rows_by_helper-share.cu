// grid: (m + 128 / LANES - 1) / (128 / LANES)
// block: LANES, 128 / LANES
// tune: LANES = 4, 8, 16, 32
constexpr int LANES = 32;  // threads that share a loop

// The sum over LANES neighbouring lanes, in each of them.
template <int LANES, typename T>
__device__ __forceinline__ T lanes_sum(T value, unsigned mask = 0xffffffffu) {
    #pragma unroll
    for (int offset = LANES / 2; offset > 0; offset /= 2) {
        value = value + __shfl_xor_sync(mask, value, offset);
    }
    return value;
}

__global__ void rows_by_helper(const int* __restrict__ a, const int* __restrict__ x, int* y, int m, int n) {
    // The lanes of this warp that share a loop with this thread.
    const unsigned team_mask = (0xffffffffu >> (32 - LANES)) << (threadIdx.y * LANES % 32);
    int i = blockIdx.x * (128 / LANES) + threadIdx.y;
    if (i < m) {
        const int* row = a + i * n;
        int result;
        if (n == 0) {
            result = -1;
        } else {
            int sum = 0;
            for (int i2 = (int)threadIdx.x; i2 < n; i2 += LANES) {
                sum += row[i2] * x[i2];
            }
            sum = lanes_sum<LANES, int>(sum, team_mask);
            result = sum;
        }
        if (threadIdx.x == 0) {
            y[i] = 2 * result;
        }
    }
}

// grid: m
// block: BLOCK_THREADS
// tune: BLOCK_THREADS = 64, 128, 256
// tune: UNROLL = 8, 16
constexpr int BLOCK_THREADS = 128;  // threads per block, which split each long loop
constexpr int UNROLL = 8;  // loop iterations whose loads are issued together

// Returns the sum over the warp to every lane.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value += __shfl_xor_sync(0xffffffffu, value, offset);
    }
    return value;
}

// Returns the sum over the block to every thread. All threads must call it.
template <int BLOCK, typename T>
__device__ __forceinline__ T whole_block_sum(T value) {
    __shared__ T partials[BLOCK / 32];
    value = warp_sum<T>(value);
    if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
    __syncthreads();
    value = partials[0];
    #pragma unroll
    for (int warp = 1; warp < BLOCK / 32; warp++) {
        value += partials[warp];
    }
    return value;
}

__global__ void __launch_bounds__(BLOCK_THREADS) rows_by_helper(const int* a, const int* x, int* y, int m, int n) {
    int i = blockIdx.x;
    if (i < m) {
        const int* row = a + i * n;
        int result;
        if (n == 0) {
            result = -1;
        } else {
            int sum = 0;
            #pragma unroll UNROLL
            for (int i2 = threadIdx.x; i2 < n; i2 += BLOCK_THREADS) sum += row[i2] * x[i2];
            sum = whole_block_sum<BLOCK_THREADS, int>(sum);
            result = sum;
        }
        if (threadIdx.x == 0) {
            y[i] = 2 * result;
        }
    }
}

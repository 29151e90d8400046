// block: BLOCK_THREADS
// tune: BLOCK_THREADS = 32, 64
constexpr int BLOCK_WIDTH = 128;  // the block size that the indices below assume
constexpr int BLOCK_THREADS = 32;  // threads per block
constexpr int ITEMS = BLOCK_WIDTH / BLOCK_THREADS;  // elements per thread

// The sum over the threads of a block before this one, and in `total` over all.
template <int BLOCK, typename T>
__device__ __forceinline__ T block_sum_before(T value, unsigned thread, T* total) {
    __shared__ T parts[BLOCK / 32];
    for (int offset = 1; offset < 32; offset *= 2) {
        const T before = __shfl_up_sync(0xffffffffu, value, offset);
        if (thread % 32 >= offset) value += before;
    }
    if (thread % 32 == 31) parts[thread / 32] = value;
    __syncthreads();
    T before = __shfl_up_sync(0xffffffffu, value, 1);
    if (thread % 32 == 0) before = 0;
    *total = 0;
    for (int warp = 0; warp < BLOCK / 32; warp++) {
        if (warp == thread / 32) before += *total;
        *total += parts[warp];
    }
    return before;
}

__global__ void inclusive(const float* in, float* out, float* sums, int n) {
    float sum_up_to[ITEMS];
    float thread_sum = 0;
    #pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        int t = threadIdx.x * ITEMS + item;
        int i = blockIdx.x * THREADS + t;
        thread_sum += i < n ? in[i] : 0.0f;
        sum_up_to[item] = thread_sum;
    }
    float block_total;
    const float thread_start = block_sum_before<BLOCK_THREADS>(thread_sum, threadIdx.x, &block_total);
    #pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        int t = threadIdx.x * ITEMS + item;
        int i = blockIdx.x * THREADS + t;
        const float inclusive2 = thread_start + sum_up_to[item];
        if (i < n) out[i] = inclusive2;
        if (t == 0) sums[blockIdx.x] = block_total;
    }
}

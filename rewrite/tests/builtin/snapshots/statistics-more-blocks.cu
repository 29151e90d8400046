// grid: old_grid.x * MORE_BLOCKS, old_grid.y, old_grid.z
// tune: MORE_BLOCKS = 16, 32, 64
constexpr int MORE_BLOCKS = 32;  // factor by which the grid is enlarged
constexpr int BLOCK_WIDTH = 128;  // the block size that the indices below assume

// Returns the max over the warp to every lane.
template <typename T>
__device__ __forceinline__ T warp_max(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value = max(value, __shfl_xor_sync(0xffffffffu, value, offset));
    }
    return value;
}

// Returns the sum over the warp to every lane.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value += __shfl_xor_sync(0xffffffffu, value, offset);
    }
    return value;
}

// Returns the max over the block to every thread. All threads must call it.
template <int BLOCK, typename T>
__device__ __forceinline__ T whole_block_max(T value) {
    __shared__ T partials[BLOCK / 32];
    value = warp_max<T>(value);
    if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
    __syncthreads();
    value = partials[0];
    #pragma unroll
    for (int warp = 1; warp < BLOCK / 32; warp++) {
        value = max(value, partials[warp]);
    }
    return value;
}

// Returns the sum over the block to every thread. All threads must call it.
template <int BLOCK, typename T>
__device__ __forceinline__ T whole_block_sum(T value) {
    __shared__ T partials[BLOCK / 32];
    value = warp_sum<T>(value);
    __syncthreads();  // An earlier call may still be reading.
    if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
    __syncthreads();
    value = partials[0];
    #pragma unroll
    for (int warp = 1; warp < BLOCK / 32; warp++) {
        value += partials[warp];
    }
    return value;
}

__global__ void statistics(const int* x, int* result, int n) {
    int thread_result = (-2147483647 - 1);
    int thread_result2 = 0;
    int thread_result3 = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x) {
        if (x[i] == 0) continue;
        thread_result2 += x[i];
        thread_result = max(thread_result, x[i]);
        thread_result3 += 1;
    }
    const int combined_result3 = whole_block_sum<BLOCK_WIDTH, int>(thread_result3);
    if (threadIdx.x == 0 && combined_result3 != 0) {
        atomicSub(&result[2], combined_result3);
    }
    const int combined_result2 = whole_block_sum<BLOCK_WIDTH, int>(thread_result2);
    if (threadIdx.x == 0 && combined_result2 != 0) {
        atomicAdd(&result[0], combined_result2);
    }
    const int combined_result = whole_block_max<BLOCK_WIDTH, int>(thread_result);
    if (threadIdx.x == 0 && combined_result != (-2147483647 - 1)) {
        atomicMax(result + 1, combined_result);
    }
}

// grid: (old_grid.x * old_block.x + GROUPS - 1) / GROUPS
// block: LANES, GROUPS
// arg: unsigned i_count = old_grid.x * old_block.x
// arg: unsigned block_size = old_block.x
// arg: unsigned blocks = old_grid.x
// tune: LANES = 4, 8, 16, 32
constexpr int LANES = 32;  // threads that split one loop
constexpr int GROUPS = 128 / LANES;  // such groups of threads per block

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
    const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    value = warp_max<T>(value);
    if (thread % 32 == 0) partials[thread / 32] = value;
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
    const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    value = warp_sum<T>(value);
    __syncthreads();  // An earlier call may still be reading.
    if (thread % 32 == 0) partials[thread / 32] = value;
    __syncthreads();
    value = partials[0];
    #pragma unroll
    for (int warp = 1; warp < BLOCK / 32; warp++) {
        value += partials[warp];
    }
    return value;
}

__global__ void statistics(const int* __restrict__ x, int* result, int n, unsigned i_count, unsigned block_size, unsigned blocks) {
    // The lanes of this warp that split the loop with this thread.
    const unsigned team_mask = (0xffffffffu >> (32 - LANES)) << (threadIdx.y * LANES % 32);
    int thread_result = (-2147483647 - 1);
    int thread_result2 = 0;
    int thread_result3 = 0;
    if (blockIdx.x * GROUPS + threadIdx.y < i_count) {
        __syncwarp(team_mask);
        for (int i = blockIdx.x * GROUPS + threadIdx.y + (int)threadIdx.x * (block_size * blocks); i < n; i += block_size * blocks * LANES) {
            if (x[i] == 0) continue;
            thread_result2 += x[i];
            thread_result = max(thread_result, x[i]);
            thread_result3 += 1;
        }
    }
    const int combined_result3 = whole_block_sum<LANES * GROUPS, int>(thread_result3);
    if (threadIdx.y * LANES + threadIdx.x == 0 && combined_result3 != 0) {
        atomicSub(&result[2], combined_result3);
    }
    const int combined_result2 = whole_block_sum<LANES * GROUPS, int>(thread_result2);
    if (threadIdx.y * LANES + threadIdx.x == 0 && combined_result2 != 0) {
        atomicAdd(&result[0], combined_result2);
    }
    const int combined_result = whole_block_max<LANES * GROUPS, int>(thread_result);
    if (threadIdx.y * LANES + threadIdx.x == 0 && combined_result != (-2147483647 - 1)) {
        atomicMax(result + 1, combined_result);
    }
}

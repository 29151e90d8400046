// grid: (old_grid.x * old_block.x + BLOCK_THREADS / LANES - 1) / (BLOCK_THREADS / LANES)
// block: LANES, BLOCK_THREADS / LANES
// arg: unsigned i_count = old_grid.x * old_block.x
// arg: unsigned block_size = old_block.x
// arg: unsigned blocks = old_grid.x
// tune: LANES = 4, 8, 16, 32
constexpr int LANES = 32;  // threads that share a loop
constexpr int BLOCK_THREADS = 128;  // threads of a block

// The max over a warp, in each of its lanes.
template <typename T>
__device__ __forceinline__ T warp_max(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value = max(value, __shfl_xor_sync(0xffffffffu, value, offset));
    }
    return value;
}

// The sum over a warp, in each of its lanes.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value += __shfl_xor_sync(0xffffffffu, value, offset);
    }
    return value;
}

// The max over a block, in each of its threads.
template <int BLOCK, typename T>
__device__ __forceinline__ T whole_block_max(T value, unsigned thread) {
    __shared__ T parts[BLOCK / 32];
    value = warp_max(value);
    if (thread % 32 == 0) parts[thread / 32] = value;
    __syncthreads();
    value = parts[0];
    #pragma unroll
    for (int warp = 1; warp < BLOCK / 32; warp++) {
        value = max(value, parts[warp]);
    }
    return value;
}

// The sum over a block, in each of its threads.
template <int BLOCK, typename T>
__device__ __forceinline__ T whole_block_sum(T value, unsigned thread) {
    __shared__ T parts[BLOCK / 32];
    value = warp_sum(value);
    __syncthreads();  // An earlier call may still be reading.
    if (thread % 32 == 0) parts[thread / 32] = value;
    __syncthreads();
    value = parts[0];
    #pragma unroll
    for (int warp = 1; warp < BLOCK / 32; warp++) {
        value += parts[warp];
    }
    return value;
}

__global__ void statistics(const int* __restrict__ x, int* result, int n, unsigned i_count, unsigned block_size, unsigned blocks) {
    // The lanes of this warp that share a loop with this thread.
    const unsigned team_mask = (0xffffffffu >> (32 - LANES)) << (threadIdx.y * LANES % 32);
    int own_part = (-2147483647 - 1);
    int own_part2 = 0;
    int own_part3 = 0;
    if (blockIdx.x * (BLOCK_THREADS / LANES) + threadIdx.y < i_count) {
        __syncwarp(team_mask);
        for (int i = blockIdx.x * (BLOCK_THREADS / LANES) + threadIdx.y + (int)threadIdx.x * (block_size * blocks); i < n; i += block_size * blocks * LANES) {
            if (x[i] == 0) continue;
            own_part2 += x[i];
            own_part = max(own_part, x[i]);
            own_part3 += 1;
        }
    }
    const int combined3 = whole_block_sum<LANES * (BLOCK_THREADS / LANES), int>(own_part3, threadIdx.y * LANES + threadIdx.x);
    if (threadIdx.y * LANES + threadIdx.x == 0 && combined3 != 0) {
        atomicSub(&result[2], combined3);
    }
    const int combined2 = whole_block_sum<LANES * (BLOCK_THREADS / LANES), int>(own_part2, threadIdx.y * LANES + threadIdx.x);
    if (threadIdx.y * LANES + threadIdx.x == 0 && combined2 != 0) {
        atomicAdd(&result[0], combined2);
    }
    const int combined = whole_block_max<LANES * (BLOCK_THREADS / LANES), int>(own_part, threadIdx.y * LANES + threadIdx.x);
    if (threadIdx.y * LANES + threadIdx.x == 0 && combined != (-2147483647 - 1)) {
        atomicMax(result + 1, combined);
    }
}

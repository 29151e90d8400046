// grid: old_grid.x * MORE_BLOCKS, old_grid.y, old_grid.z
// tune: MORE_BLOCKS = 16, 32, 64
constexpr int MORE_BLOCKS = 32;  // times as many blocks
constexpr int BLOCK_WIDTH = 128;  // the block size that the indices below assume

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

__global__ void statistics(const int* x, int* result, int n) {
    int own_part = (-2147483647 - 1);
    int own_part2 = 0;
    int own_part3 = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x) {
        if (x[i] == 0) continue;
        own_part2 += x[i];
        own_part = max(own_part, x[i]);
        own_part3 += 1;
    }
    const int combined3 = whole_block_sum<BLOCK_WIDTH, int>(own_part3, threadIdx.x);
    if (threadIdx.x == 0 && combined3 != 0) {
        atomicSub(&result[2], combined3);
    }
    const int combined2 = whole_block_sum<BLOCK_WIDTH, int>(own_part2, threadIdx.x);
    if (threadIdx.x == 0 && combined2 != 0) {
        atomicAdd(&result[0], combined2);
    }
    const int combined = whole_block_max<BLOCK_WIDTH, int>(own_part, threadIdx.x);
    if (threadIdx.x == 0 && combined != (-2147483647 - 1)) {
        atomicMax(result + 1, combined);
    }
}

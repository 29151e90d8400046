constexpr int BLOCK_WIDTH = 64;  // the block size that the indices below assume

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

__global__ void first_thread_sums(const float* x, float* y, int cols) {
    __shared__ float total;
    const float* row = x + blockIdx.x * cols;
    float sum = 0;
    for (int c = threadIdx.x; c < cols; c += BLOCK_WIDTH) sum += row[c];
    sum = whole_block_sum<BLOCK_WIDTH, float>(sum);
    if (threadIdx.x == 0) {
        total = sum;
    }
    __syncthreads();
    for (int c = threadIdx.x; c < cols; c += blockDim.x) y[blockIdx.x * cols + c] = row[c] - total;
}

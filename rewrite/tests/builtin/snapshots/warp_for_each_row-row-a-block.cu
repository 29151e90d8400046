// grid: rows, old_grid.y, old_grid.z
// block: BLOCK_THREADS
// tune: BLOCK_THREADS = 32, 64, 128, 256, 512, 1024
constexpr int BLOCK_THREADS = 512;  // threads per block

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

__global__ void warp_for_each_row(const int* x, int* y, int rows, int cols) {
    int row = blockIdx.x;
    if (row >= rows) return;
    int sum = 0;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) sum += x[row * cols + c];
    const int block_total = whole_block_sum<BLOCK_THREADS, int>(sum);
    int sum2 = block_total / 3;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) y[row * cols + c] = sum2;
}

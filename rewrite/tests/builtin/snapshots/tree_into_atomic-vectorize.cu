// grid: (n + BLOCK_THREADS * ITEMS - 1) / (BLOCK_THREADS * ITEMS)
// block: BLOCK_THREADS
// tune: ITEMS = 4, 8, 16, 32
constexpr int ITEMS = 4;  // elements per thread
constexpr int BLOCK_THREADS = 256;  // threads per block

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

__global__ void tree_into_atomic(const float* values, float* total, int n) {
    const int first = (blockIdx.x * BLOCK_THREADS + threadIdx.x) * ITEMS;
    float thread_total = 0;
    if (first + (ITEMS - 1) < n && (size_t)values % 16 == 0) {
        // In range and aligned: use vector accesses.
        alignas(16) float values_vec[ITEMS];
        #pragma unroll
        for (int part = 0; part < ITEMS / 4; part++) {
            ((float4*)values_vec)[part] = ((const float4*)&values[first])[part];
        }
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            thread_total += values_vec[item];
        }
    } else {
        // Tail or unaligned: one element at a time.
        for (int i = first; i < n && i - first < ITEMS; i++) {
            thread_total += values[i];
        }
    }
    const float combined_total = whole_block_sum<BLOCK_THREADS, float>(thread_total);
    if (threadIdx.x == 0 && combined_total != 0) {
        atomicAdd(total, combined_total);
    }
}

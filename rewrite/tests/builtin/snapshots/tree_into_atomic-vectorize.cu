// grid: (n + BLOCK_THREADS * ITEMS - 1) / (BLOCK_THREADS * ITEMS)
// block: BLOCK_THREADS
// tune: ITEMS = 4, 8, 16, 32
constexpr int ITEMS = 4;  // elements for each thread
constexpr int BLOCK_THREADS = 256;  // threads of a block

// The sum over a warp, in each of its lanes.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value += __shfl_xor_sync(0xffffffffu, value, offset);
    }
    return value;
}

// The sum over a block, in each of its threads.
template <int BLOCK, typename T>
__device__ __forceinline__ T whole_block_sum(T value, unsigned thread) {
    __shared__ T parts[BLOCK / 32];
    value = warp_sum(value);
    if (thread % 32 == 0) parts[thread / 32] = value;
    __syncthreads();
    value = parts[0];
    #pragma unroll
    for (int warp = 1; warp < BLOCK / 32; warp++) {
        value += parts[warp];
    }
    return value;
}

__global__ void tree_into_atomic(const float* values, float* total, int n) {
    const int first = (blockIdx.x * BLOCK_THREADS + threadIdx.x) * ITEMS;
    float own_part = 0;
    if (first + (ITEMS - 1) < n && (size_t)&values[first] % 16 == 0) {
        alignas(16) float values_items[ITEMS];
        #pragma unroll
        for (int part = 0; part < ITEMS / 4; part++) {
            ((float4*)values_items)[part] = ((const float4*)&values[first])[part];
        }
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            own_part += values_items[item];
        }
    } else {
        #pragma unroll 1
        for (int item = 0; item < ITEMS; item++) {
            int i = first + item;
            if (i < n) {
                own_part += values[i];
            }
        }
    }
    const float combined = whole_block_sum<BLOCK_THREADS, float>(own_part, threadIdx.x);
    if (threadIdx.x == 0 && combined != 0) {
        atomicAdd(total, combined);
    }
}

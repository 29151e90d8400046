// grid: (old_grid.x * BLOCK_WIDTH + BLOCK_THREADS * ITEMS - 1) / (BLOCK_THREADS * ITEMS)
// block: BLOCK_THREADS
// arg: unsigned x_extent = old_grid.x * BLOCK_WIDTH
// tune: ITEMS = 4, 8, 16, 32
constexpr int BLOCK_WIDTH = 128;  // the block size that the indices below assume
constexpr int ITEMS = 4;  // elements for each thread
constexpr int BLOCK_THREADS = 256;  // threads of a block

// Neighbouring elements that move as one, aligned to the largest power of two in their size.
template <typename T, int N>
struct alignas((sizeof(T) * N | 16) & -(sizeof(T) * N | 16)) Run {
    T items[N];
};

// The sum over LANES neighbouring lanes, in each of them.
template <int LANES, typename T>
__device__ __forceinline__ T lanes_sum(T value, unsigned mask = 0xffffffffu) {
    #pragma unroll
    for (int offset = LANES / 2; offset > 0; offset /= 2) {
        value += __shfl_xor_sync(mask, value, offset);
    }
    return value;
}

// The sum over a block, in each of its threads.
template <int BLOCK, typename T>
__device__ __forceinline__ T whole_block_sum(T value, unsigned thread) {
    __shared__ T parts[BLOCK / 32];
    value = lanes_sum<32>(value);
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

__global__ void tree_into_atomic(const float* __restrict__ values, float* total, int n, unsigned x_extent) {
    const unsigned first = (blockIdx.x * BLOCK_THREADS + threadIdx.x) * ITEMS;
    float own_part = 0;
    if (first + (ITEMS - 1) < x_extent && (int)(first + (ITEMS - 1)) < n &&
        (size_t)&values[(int)first] % alignof(Run<float, ITEMS>) == 0) {
        Run<float, ITEMS> values_items = *(const Run<float, ITEMS>*)&values[(int)first];
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            float partial = values_items.items[item];
            own_part += partial;
        }
    } else {
        #pragma unroll 1
        for (int item = 0; item < ITEMS; item++) {
            if (first + item >= x_extent) continue;
            int i = first + item;
            float partial = i < n ? values[i] : 0.0f;
            own_part += partial;
        }
    }
    const float combined = whole_block_sum<BLOCK_THREADS, float>(own_part, threadIdx.x);
    if (threadIdx.x == 0 && combined != 0) {
        atomicAdd(total, combined);
    }
}

// One atomicAdd, of their sum, for each run of neighbouring lanes that have one address.
template <typename T>
__device__ __forceinline__ void add_by_runs(T* address, T value) {
    constexpr unsigned all = 0xffffffffu;
    if (__activemask() == all) {
        const int lane = ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % 32;
        const bool starts = __shfl_up_sync(all, (size_t)address, 1) != (size_t)address || lane == 0;
        const unsigned later = __ballot_sync(all, starts) >> lane >> 1;
        const int rest = later ? __ffs(later) : 32 - lane;  // of the run, from this lane on
        #pragma unroll
        for (int offset = 1; offset < 32; offset *= 2) {
            const T other = __shfl_down_sync(all, value, offset);
            if (offset < rest) value += other;
        }
        if (!starts) return;
    }
    atomicAdd(address, value);
}

// One atomicMax, of their max, for each run of neighbouring lanes that have one address.
template <typename T>
__device__ __forceinline__ void max_by_runs(T* address, T value) {
    constexpr unsigned all = 0xffffffffu;
    if (__activemask() == all) {
        const int lane = ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % 32;
        const bool starts = __shfl_up_sync(all, (size_t)address, 1) != (size_t)address || lane == 0;
        const unsigned later = __ballot_sync(all, starts) >> lane >> 1;
        const int rest = later ? __ffs(later) : 32 - lane;  // of the run, from this lane on
        #pragma unroll
        for (int offset = 1; offset < 32; offset *= 2) {
            const T other = __shfl_down_sync(all, value, offset);
            if (offset < rest) value = max(value, other);
        }
        if (!starts) return;
    }
    atomicMax(address, value);
}

__global__ void runs_of_keys(const int* keys, const int* x, int* sums, int* tops, int* own, int m, int n, int k) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m * n) return;
    add_by_runs<int>(&sums[i / n], x[i]);
    max_by_runs<int>(&tops[keys[i] > 3], x[i] + i);
    int thread_own = 0;
    for (int turn = 0; turn < k % 4; turn++) thread_own += turn;
    if (thread_own != 0) {
        atomicSub(&own[i], thread_own);
    }
}

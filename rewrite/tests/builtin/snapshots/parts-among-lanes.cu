// grid: (n + WARPS - 1) / WARPS
// block: 32, WARPS
constexpr int WARPS = 4;  // warps per block; the lanes of a warp split one loop

// Returns the min over the warp to every lane.
template <typename T>
__device__ __forceinline__ T warp_min(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value = min(value, __shfl_xor_sync(0xffffffffu, value, offset));
    }
    return value;
}

// Returns the or over the warp to every lane.
template <typename T>
__device__ __forceinline__ T warp_or(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value = value | __shfl_xor_sync(0xffffffffu, value, offset);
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

__global__ void parts(const float* own, const float* others, float* out, int n, int m) {
    int i = blockIdx.x * WARPS + threadIdx.y;
    if (i >= n) return;
    float2 pull = make_float2(own[i], 9);
    int signs[2] = {};
    bool has_twin = false;
    if (threadIdx.x != 0) {
        pull.x = 0;
    }
    for (int k = threadIdx.x; k < m; k += 32) {
        float gap = others[k] - own[i];
        pull.x += gap;
        pull.y = gap < pull.y ? gap : pull.y;
        signs[gap < 0]++;
        if (gap == 0) has_twin = true;
    }
    pull.x = warp_sum(pull.x);
    pull.y = warp_min(pull.y);
    #pragma unroll
    for (int at = 0; at < 2; at++) {
        signs[at] = warp_sum(signs[at]);
    }
    has_twin = warp_or<bool>(has_twin);
    __syncwarp();
    if (threadIdx.x != 0) return;
    out[5 * i] = pull.x;
    out[5 * i + 1] = pull.y;
    out[5 * i + 2] = signs[0];
    out[5 * i + 3] = signs[1];
    out[5 * i + 4] = has_twin;
}

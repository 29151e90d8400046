// grid: (rows + WARPS - 1) / WARPS
// block: 32, WARPS
constexpr int WARPS = 4;  // warps per block; the lanes of a warp split one loop

// Returns the sum over the warp to every lane.
template <typename T>
__device__ __forceinline__ T warp_sum(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value += __shfl_xor_sync(0xffffffffu, value, offset);
    }
    return value;
}

__global__ void walks(const float* in, float* out, float* back, int rows, int cols) {
    int r = blockIdx.x * WARPS + threadIdx.y;
    if (r >= rows) return;
    const float* from = in + r * cols;
    int at = r * cols;
    float sum = 0;
    for (int c = threadIdx.x; c < cols; c += 32) sum += from[c] * in[at + c];
    sum = warp_sum<float>(sum);
    if (cols > 0) {
        at = at + cols;
        from = from + cols;
    }
    for (int c = threadIdx.x; c < cols; c += 32) out[r * cols + c] = sum - c;
    if (cols > 0 && threadIdx.x == 0) back[at - 1] = from[-1];
}

// grid: (rows + WARPS - 1) / WARPS
// block: 32, WARPS
constexpr int WARPS = 4;  // warps of a block, each sharing one loop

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

__global__ void running_statistics(const float* x, float* out, int rows, int cols) {
    int r = blockIdx.x * WARPS + threadIdx.y;
    if (r >= rows) return;
    float top = -100, sum = 0;
    for (int c = threadIdx.x; c < cols; c += 32) {
        top = fmax(top, x[r * cols + c]);
    }
    top = warp_max(top);
    for (int c = threadIdx.x; c < cols; c += 32) {
        sum += expf(x[r * cols + c] - top);
    }
    sum = warp_sum(sum);
    float mean = 0, squares = 0;
    for (int c = threadIdx.x; c < cols; c += 32) {
        mean += x[r * cols + c];
    }
    mean = warp_sum(mean);
    if (cols > 0) {
        mean /= cols;
    }
    for (int c = threadIdx.x; c < cols; c += 32) {
        const float deviation = x[r * cols + c] - mean;
        squares += deviation * deviation;
    }
    squares = warp_sum(squares);
    __syncwarp();
    if (threadIdx.x != 0) return;
    out[4 * r] = top;
    out[4 * r + 1] = sum;
    out[4 * r + 2] = mean;
    out[4 * r + 3] = squares;
}

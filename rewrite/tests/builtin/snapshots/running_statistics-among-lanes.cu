// grid: (rows + WARPS - 1) / WARPS
// block: 32, WARPS
constexpr int WARPS = 4;  // warps per block; the lanes of a warp split one loop

// Returns the max over the warp to every lane.
template <typename T>
__device__ __forceinline__ T warp_max(T value) {
    for (int offset = 16; offset > 0; offset /= 2) {
        value = max(value, __shfl_xor_sync(0xffffffffu, value, offset));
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

__global__ void running_statistics(const float* x, float* out, int rows, int cols) {
    int r = blockIdx.x * WARPS + threadIdx.y;
    if (r >= rows) return;
    float top = -100, sum = 0;
    for (int c = threadIdx.x; c < cols; c += 32) {
        top = fmax(top, x[r * cols + c]);
    }
    top = warp_max<float>(top);
    for (int c = threadIdx.x; c < cols; c += 32) {
        sum += expf(x[r * cols + c] - top);
    }
    sum = warp_sum<float>(sum);
    float mean = 0, squares = 0;
    for (int c = threadIdx.x; c < cols; c += 32) {
        mean += x[r * cols + c];
    }
    mean = warp_sum<float>(mean);
    if (cols > 0) {
        mean /= cols;
    }
    for (int c = threadIdx.x; c < cols; c += 32) {
        const float deviation = x[r * cols + c] - mean;
        squares += deviation * deviation;
    }
    squares = warp_sum<float>(squares);
    __syncwarp();
    if (threadIdx.x != 0) return;
    out[4 * r] = top;
    out[4 * r + 1] = sum;
    out[4 * r + 2] = mean;
    out[4 * r + 3] = squares;
}

// grid: (cols + COLUMNS - 1) / COLUMNS
// block: COLUMNS, SLICES
// tune: COLUMNS = 8, 16
constexpr int COLUMNS = 8;  // neighbouring columns of a block
constexpr int SLICES = 1024 / COLUMNS;  // threads that share a column

// The sum over a column of the block, in each of its threads.
template <int HEIGHT, int WIDTH, typename T>
__device__ __forceinline__ T column_sum(T value) {
    __shared__ T parts[HEIGHT][WIDTH];
    parts[threadIdx.y][threadIdx.x] = value;
    __syncthreads();
    for (int gap = HEIGHT / 2; gap > 0; gap /= 2) {
        if (threadIdx.y < gap) parts[threadIdx.y][threadIdx.x] += parts[threadIdx.y + gap][threadIdx.x];
        __syncthreads();
    }
    return parts[0][threadIdx.x];
}

__global__ void deviation(const float* data, const float* mean, float* spread, int rows, int cols) {
    int j = blockIdx.x * COLUMNS + threadIdx.x;
    const bool in_range = j < cols;
    float spread_value = 0.0;
    if (in_range) {
        const float centre = mean[j];
        for (int i = threadIdx.y; i < rows; i += SLICES)
            spread_value += (data[i * cols + j] - centre) * (data[i * cols + j] - centre);
    }
    spread_value = column_sum<SLICES, COLUMNS>(spread_value);
    if (!in_range) return;
    if (threadIdx.y != 0) return;
    spread[j] = spread_value;
    spread[j] = sqrtf(spread[j]);
    if (spread[j] <= 20) spread[j] = 1.0;
}

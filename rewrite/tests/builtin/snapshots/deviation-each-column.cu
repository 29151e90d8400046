// grid: (cols + COLUMNS - 1) / COLUMNS
// block: COLUMNS, SLICES
// tune: COLUMNS = 8, 16
constexpr int COLUMNS = 8;  // columns per block
constexpr int SLICES = 1024 / COLUMNS;  // threads per column

// Returns the sum over the threads with this threadIdx.x. All threads must call it.
template <int HEIGHT, int WIDTH, typename T>
__device__ __forceinline__ T column_sum(T value) {
    __shared__ T partials[HEIGHT][WIDTH];
    partials[threadIdx.y][threadIdx.x] = value;
    __syncthreads();
    for (int stride = HEIGHT / 2; stride > 0; stride /= 2) {
        if (threadIdx.y < stride) partials[threadIdx.y][threadIdx.x] += partials[threadIdx.y + stride][threadIdx.x];
        __syncthreads();
    }
    return partials[0][threadIdx.x];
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
    spread_value = column_sum<SLICES, COLUMNS, float>(spread_value);
    if (!in_range) return;
    if (threadIdx.y != 0) return;
    spread[j] = spread_value;
    spread[j] = sqrtf(spread[j]);
    if (spread[j] <= 20) spread[j] = 1.0;
}

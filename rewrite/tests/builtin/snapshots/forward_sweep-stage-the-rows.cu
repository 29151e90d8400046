// grid: (rows + TILE - 1) / TILE
// block: TILE
constexpr int TILE = 32;  // threads per block, and loop iterations per tile

template <typename T>
__global__ void __launch_bounds__(TILE) forward_sweep(T* __restrict__ a, T* b, T* x, int rows, int n) {
    int i = blockIdx.x * TILE + threadIdx.x;
    const bool in_range = i > 0 && i < rows;

    // The extra column puts the elements of each column in different banks.
    __shared__ T x_tile[TILE][TILE + 1];
    __shared__ T a_tile[TILE][TILE + 1];
    __shared__ T b_tile[TILE][TILE + 1];
    T x_prev = 0;
    T b_prev = 0;
    if (in_range) {
        x[i * n] = 1;
        x_prev = n > 1 ? x[i * n] : T();
        b_prev = n > 1 ? b[i * n] : T();
    }
    __syncthreads();
    for (int first_j = 1; first_j < n; first_j += TILE) {
        #pragma unroll
        for (int line = 0; line < TILE; line++) {
            int i = blockIdx.x * TILE + line;
            int j = first_j + threadIdx.x;
            x_tile[line][threadIdx.x] = i > 0 && i < rows && j < n ? x[i * n + j] : T();
            a_tile[line][threadIdx.x] = i > 0 && i < rows && j < n ? a[i * n + j] : T();
            b_tile[line][threadIdx.x] = i > 0 && i < rows && j < n ? b[i * n + j] : T();
        }
        __syncthreads();
        if (in_range) {
            #pragma unroll
            for (int step = 0; step < TILE; step++) {
                int j = first_j + step;
                if (j >= n) continue;
                x_tile[threadIdx.x][step] = x_tile[threadIdx.x][step] - x_prev + a_tile[threadIdx.x][step] * b_prev;
                b_tile[threadIdx.x][step] += a_tile[threadIdx.x][step] - b_prev;
                x_prev = x_tile[threadIdx.x][step];
                b_prev = b_tile[threadIdx.x][step];
            }
        }
        __syncthreads();
        #pragma unroll
        for (int line = 0; line < TILE; line++) {
            int i = blockIdx.x * TILE + line;
            int j = first_j + threadIdx.x;
            if (i <= 0 || i >= rows || j >= n) continue;
            x[i * n + j] = x_tile[line][threadIdx.x];
            b[i * n + j] = b_tile[line][threadIdx.x];
        }
        __syncthreads();
    }
    if (in_range) {
        x[i * n] = x[i * n + n - 1];
    }
}

// grid: (rows + BLOCK_THREADS - 1) / BLOCK_THREADS
// block: BLOCK_THREADS
// tune: AHEAD = 8, 16, 32
constexpr int BLOCK_THREADS = 32;  // threads per block
constexpr int AHEAD = 16;  // loop iterations whose loads are issued together

template <typename T>
__global__ void forward_sweep(T* __restrict__ a, T* __restrict__ b, T* __restrict__ x, int rows, int n) {
    int i = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (i > 0 && i < rows) {
        x[i * n] = 1;
        T x_prev = n > 1 ? x[i * n] : T();
        T b_prev = n > 1 ? b[i * n] : T();
        for (int first_j = 1; first_j < n; first_j += AHEAD) {
            T x_ahead[AHEAD];
            T a_ahead[AHEAD];
            T b_ahead[AHEAD];
            #pragma unroll
            for (int step = 0; step < AHEAD; step++) {
                int j = first_j + step;
                x_ahead[step] = j < n ? x[i * n + j] : T();
                a_ahead[step] = j < n ? a[i * n + j] : T();
                b_ahead[step] = j < n ? b[i * n + j] : T();
            }
            #pragma unroll
            for (int step = 0; step < AHEAD; step++) {
                int j = first_j + step;
                if (j >= n) continue;
                x_ahead[step] = x_ahead[step] - x_prev + a_ahead[step] * b_prev;
                b_ahead[step] += a_ahead[step] - b_prev;
                x[i * n + j] = x_ahead[step];
                b[i * n + j] = b_ahead[step];
                x_prev = x_ahead[step];
                b_prev = b_ahead[step];
            }
        }
        x[i * n] = x[i * n + n - 1];
    }
}

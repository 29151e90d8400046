// grid: (rows + BLOCK_THREADS - 1) / BLOCK_THREADS
// block: BLOCK_THREADS
// tune: AHEAD = 8, 16, 32
constexpr int BLOCK_THREADS = 32;  // threads of a block
constexpr int AHEAD = 16;  // turns of a loop that load together

template <typename T>
__global__ void forward_sweep(T* __restrict__ a, T* __restrict__ b, T* __restrict__ x, int rows, int n) {
    int i = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (i > 0 && i < rows) {
        x[i * n] = 1;
        T x_last = 1 < n ? x[i * n] : T();
        T b_last = 1 < n ? b[i * n] : T();
        for (int first_j = 1; first_j < n; first_j += AHEAD) {
            T x_ahead[AHEAD];
            T a_ahead[AHEAD];
            T b_ahead[AHEAD];
            #pragma unroll
            for (int turn = 0; turn < AHEAD; turn++) {
                int j = first_j + turn;
                x_ahead[turn] = j < n ? x[i * n + j] : T();
                a_ahead[turn] = j < n ? a[i * n + j] : T();
                b_ahead[turn] = j < n ? b[i * n + j] : T();
            }
            #pragma unroll
            for (int turn = 0; turn < AHEAD; turn++) {
                int j = first_j + turn;
                if (j >= n) continue;
                x_ahead[turn] = x_ahead[turn] - x_last + a_ahead[turn] * b_last;
                b_ahead[turn] += a_ahead[turn] - b_last;
                x[i * n + j] = x_ahead[turn];
                b[i * n + j] = b_ahead[turn];
                x_last = x_ahead[turn];
                b_last = b_ahead[turn];
            }
        }
        x[i * n] = x[i * n + n - 1];
    }
}

// sizes: m, n, k
// grid: (n + 15) / 16, (m + 15) / 16
// block: 16, 16
// args: float[m * k], float[k * n], float[m * n], float[m * n], m, n, k
// proposes: reshape, unroll, load, read, tile
// declines: not shared along a row or column
__global__ void masked(const float* a, const float* b, const float* floor, float* c, int m, int n, int k) {
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    int i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < m && j < n) {
        float state = 0;
        for (int p = 0; p < k; p++)
            state = fmaxf(floor[i * n + j], a[i * k + p] * b[p * n + j] - state);
        c[i * n + j] = state;
    }
}

// What stands around a tiled loop may be any code.
// sizes: m, n, k
// recorded: 512, 512, 64
// grid: (n + 15) / 16, (m + 15) / 16
// block: 16, 16
// args: int[m * k], int[n * k], int[m * n], int[1], m, n, k
// only: tile
// instance: <int>
// proposes: tile, tile
template <typename T>
__global__ void with_epilogue(const T* a, const T* b, T* c, int* positives, int m, int n, int k) {
    size_t const col{blockIdx.x * blockDim.x + threadIdx.x};
    size_t const row{blockIdx.y * blockDim.y + threadIdx.y};
    if (row < m && col < n) {
        T sum{static_cast<T>(0)};
        for (size_t p{0U}; p < k; ++p) sum += a[row * k + p] * b[col * k + p];
#ifndef LINEAR
        if (sum < 0) sum = 0;
#endif
        switch (k % 3) {
            case 1: sum += 2; break;
            default: break;
        }
        if (sum > 0) atomicAdd(positives, 1);
        c[row * n + col] = sum;
    }
}
void* with_epilogue_of_ints = (void*)with_epilogue<int>;

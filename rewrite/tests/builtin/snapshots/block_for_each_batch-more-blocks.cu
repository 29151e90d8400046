// grid: old_grid.x, MORE_BLOCKS, old_grid.z
// block: BLOCK_THREADS
// tune: BLOCK_THREADS = 64, 128
// tune: MORE_BLOCKS = 8, 16, 32
constexpr int BLOCK_THREADS = 64;  // threads of a block
constexpr int MORE_BLOCKS = 16;  // times as many blocks

__global__ void block_for_each_batch(const int* __restrict__ in, int* __restrict__ out, int n, int k) {
    const int* own_in = in + blockIdx.x * n;
    int* own_out = out + blockIdx.x * n * k;
    const int first = threadIdx.x;
    const int stride = blockDim.x;
    for (int i = first + blockIdx.y * blockDim.x; i < n; i += stride * gridDim.y) {
        int found = 0;
        for (int other = 0; other < n && found < k; other++) {
            if (own_in[other] == own_in[i]) own_out[i * k + found++] = other;
        }
    }
}

// grid: old_grid.x, MORE_BLOCKS, old_grid.z
// block: BLOCK_THREADS
// tune: BLOCK_THREADS = 64, 128
// tune: MORE_BLOCKS = 8, 16, 32
constexpr int BLOCK_THREADS = 64;  // threads per block
constexpr int MORE_BLOCKS = 16;  // factor by which the grid is enlarged

__global__ void block_for_each_batch(const int* __restrict__ in, int* __restrict__ out, int n, int k) {
    in += blockIdx.x * n;
    out += blockIdx.x * n * k;
    const int first = threadIdx.x;
    const int stride = blockDim.x;
    for (int i = first + blockIdx.y * blockDim.x; i < n; i += stride * gridDim.y) {
        int found = 0;
        for (int other = 0; other < n && found < k; other++) {
            if (in[other] == in[i]) out[i * k + found++] = other;
        }
    }
}

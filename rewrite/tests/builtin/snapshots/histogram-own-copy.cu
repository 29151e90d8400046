// grid: (n + ITEMS * BLOCK_THREADS - 1) / (ITEMS * BLOCK_THREADS)
// block: BLOCK_THREADS
// tune: ITEMS = 4, 8, 16, 32
constexpr int ITEMS = 16;  // elements per thread
constexpr int BLOCK_THREADS = 256;  // threads per block
constexpr int PRIVATE_BINS = 8;  // bins that a block keeps in shared memory

__global__ void histogram(const int* __restrict__ keys, int* bins, int n) {
    const int first = blockIdx.x * ITEMS * BLOCK_THREADS + threadIdx.x;
    __shared__ int bins_in_block[PRIVATE_BINS];
    for (int own_bin = threadIdx.x; own_bin < PRIVATE_BINS; own_bin += BLOCK_THREADS) {
        bins_in_block[own_bin] = 0;
    }
    __syncthreads();
    const auto histogram_element = [&](int keys_i) {
        const auto bin = keys_i;
        if ((size_t)bin < PRIVATE_BINS) {
            atomicAdd(&bins_in_block[bin], 1);
        } else {
            atomicAdd(&bins[bin], 1);
        }
    };
    if (first + (ITEMS - 1) * BLOCK_THREADS < n) {
        // Interior: the whole group is in range, with no further tests.
        int keys_items[ITEMS];
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            keys_items[item] = keys[first + item * BLOCK_THREADS];
        }
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) histogram_element(keys_items[item]);
    } else {
        // Boundary: one at a time.
        #pragma unroll 1
        for (int item = 0; item < ITEMS; item++) {
            int i = first + item * BLOCK_THREADS;
            if (i < n) histogram_element(keys[i]);
        }
    }
    __syncthreads();
    for (int own_bin = threadIdx.x; own_bin < PRIVATE_BINS; own_bin += BLOCK_THREADS) {
        if (bins_in_block[own_bin] != 0) {
            atomicAdd(&bins[own_bin], bins_in_block[own_bin]);
        }
    }
}

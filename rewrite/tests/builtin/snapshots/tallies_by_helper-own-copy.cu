// grid: (n + ITEMS * BLOCK_THREADS - 1) / (ITEMS * BLOCK_THREADS)
// block: BLOCK_THREADS
// tune: ITEMS = 4, 8, 16, 32
constexpr int ITEMS = 16;  // elements per thread
constexpr int BLOCK_THREADS = 256;  // threads per block
constexpr int PRIVATE_BYTES = 64;  // shared memory for a block's own bins

__global__ void tallies_by_helper(const int* __restrict__ keys, const unsigned* __restrict__ values, Tally* tallies, int n) {
    const int first = blockIdx.x * ITEMS * BLOCK_THREADS + threadIdx.x;
    __shared__ Tally tallies_in_block[PRIVATE_BYTES / sizeof(Tally)];
    for (int own_bin = threadIdx.x; own_bin < PRIVATE_BYTES / sizeof(Tally); own_bin += BLOCK_THREADS) {
        tallies_in_block[own_bin].count = 0;
        tallies_in_block[own_bin].largest = 0;
    }
    __syncthreads();
    const auto tallies_by_element = [&](unsigned values_i, int keys_i) {
        unsigned value = values_i;
        Tally* tally = &tallies[keys_i];
        if ((size_t)(tally - tallies) < PRIVATE_BYTES / sizeof(Tally)) {
            atomicAdd(&tallies_in_block[tally - tallies].count, 1u);
            atomicMax(&tallies_in_block[tally - tallies].largest, value);
        } else {
            atomicAdd(&tallies[tally - tallies].count, 1u);
            atomicMax(&tallies[tally - tallies].largest, value);
        }
    };
    if (first + (ITEMS - 1) * BLOCK_THREADS < n) {
        // Interior: the whole group is in range, with no further tests.
        unsigned values_items[ITEMS];
        int keys_items[ITEMS];
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            values_items[item] = values[first + item * BLOCK_THREADS];
            keys_items[item] = keys[first + item * BLOCK_THREADS];
        }
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            tallies_by_element(values_items[item], keys_items[item]);
        }
    } else {
        // Boundary: one at a time.
        #pragma unroll 1
        for (int item = 0; item < ITEMS; item++) {
            int i = first + item * BLOCK_THREADS;
            if (i < n) tallies_by_element(values[i], keys[i]);
        }
    }
    __syncthreads();
    for (int own_bin = threadIdx.x; own_bin < PRIVATE_BYTES / sizeof(Tally); own_bin += BLOCK_THREADS) {
        if (tallies_in_block[own_bin].count != 0) {
            atomicAdd(&tallies[own_bin].count, tallies_in_block[own_bin].count);
        }
        if (tallies_in_block[own_bin].largest != 0) {
            atomicMax(&tallies[own_bin].largest, tallies_in_block[own_bin].largest);
        }
    }
}

// grid: (count + ITEMS * BLOCK_THREADS - 1) / (ITEMS * BLOCK_THREADS)
// block: BLOCK_THREADS
// tune: ITEMS = 2, 4, 8
constexpr int ITEMS = 4;  // elements for each thread
constexpr int BLOCK_THREADS = 256;  // threads of a block

__global__ void corrected_step(const float* __restrict__ moment, float* __restrict__ weight, int count, int step) {
    #pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        int i = (blockIdx.x * ITEMS + item) * BLOCK_THREADS + threadIdx.x;
        if (i < count) weight[i] -= moment[i] / (1 - powf(0.9f, step));
    }
}

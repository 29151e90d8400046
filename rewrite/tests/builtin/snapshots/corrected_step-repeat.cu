// grid: (count + ITEMS * old_block.x - 1) / (ITEMS * old_block.x)
// tune: ITEMS = 2, 4, 8
constexpr int ITEMS = 4;  // elements per thread

__global__ void corrected_step(const float* __restrict__ moment, float* __restrict__ weight, int count, int step) {
    #pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        int i = (blockIdx.x * ITEMS + item) * blockDim.x + threadIdx.x;
        if (i < count) weight[i] -= moment[i] / (1 - powf(0.9f, step));
    }
}

// grid: (count + BLOCK_THREADS * ITEMS - 1) / (BLOCK_THREADS * ITEMS)
// block: BLOCK_THREADS
constexpr int ITEMS = 4;  // elements in a 16-byte vector
constexpr int BLOCK_THREADS = 64;  // threads of a block

__global__ void saxpy(float a, const float* x, float* y, int count) {
    const int first = (blockIdx.x * BLOCK_THREADS + threadIdx.x) * ITEMS;
    const auto compute = [&](float x_i, float& y_i) {
        y_i = a * x_i + y_i;  // in place
    };
    if (first + (ITEMS - 1) < count && ((size_t)&x[first] | (size_t)&y[first]) % 16 == 0) {
        alignas(16) float x_items[ITEMS], y_items[ITEMS];
        *(float4*)x_items = *(const float4*)&x[first];
        *(float4*)y_items = *(const float4*)&y[first];
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) compute(x_items[item], y_items[item]);
        *(float4*)&y[first] = *(float4*)y_items;
    } else {
        #pragma unroll 1
        for (int item = 0; item < ITEMS; item++) {
            int i = first + item;
            if (i < count) compute(x[i], y[i]);
        }
    }
}

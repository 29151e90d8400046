// grid: (count + ITEMS * BLOCK_THREADS - 1) / (ITEMS * BLOCK_THREADS)
// block: BLOCK_THREADS
// tune: ITEMS = 2, 4, 8
constexpr int ITEMS = 4;  // elements per thread
constexpr int BLOCK_THREADS = 64;  // threads per block

__global__ void saxpy(float a, const float* x, float* y, int count) {
    const int first = blockIdx.x * ITEMS * BLOCK_THREADS + threadIdx.x;
    const auto saxpy_element = [&](float x_i, float y_i) {
        return a * x_i + y_i;  // in place
    };
    if (first + (ITEMS - 1) * BLOCK_THREADS < count) {
        // Interior: the whole group is in range, with no further tests.
        float x_items[ITEMS];
        float y_items[ITEMS];
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            x_items[item] = x[first + item * BLOCK_THREADS];
            y_items[item] = y[first + item * BLOCK_THREADS];
        }
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            y_items[item] = saxpy_element(x_items[item], y_items[item]);
        }
        #pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            y[first + item * BLOCK_THREADS] = y_items[item];
        }
    } else {
        // Boundary: one at a time.
        #pragma unroll 1
        for (int item = 0; item < ITEMS; item++) {
            int i = first + item * BLOCK_THREADS;
            if (i < count) y[i] = saxpy_element(x[i], y[i]);
        }
    }
}

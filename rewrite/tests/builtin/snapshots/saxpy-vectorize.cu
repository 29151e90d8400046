// grid: (count + BLOCK_THREADS * ITEMS - 1) / (BLOCK_THREADS * ITEMS)
// block: BLOCK_THREADS
constexpr int ITEMS = 4;  // elements per 16-byte vector
constexpr int BLOCK_THREADS = 64;  // threads per block

__global__ void saxpy(float a, const float* x, float* y, int count) {
    const int first = (blockIdx.x * BLOCK_THREADS + threadIdx.x) * ITEMS;
    const auto saxpy_element = [&](float x_i, float y_i) {
        return a * x_i + y_i;  // in place
    };
    if (first + (ITEMS - 1) < count && ((size_t)x | (size_t)y) % 16 == 0) {
        // In range and aligned: use vector accesses.
        const float4 x_vec = *reinterpret_cast<const float4*>(&x[first]);
        float4 y_vec = *reinterpret_cast<const float4*>(&y[first]);
        y_vec.x = saxpy_element(x_vec.x, y_vec.x);
        y_vec.y = saxpy_element(x_vec.y, y_vec.y);
        y_vec.z = saxpy_element(x_vec.z, y_vec.z);
        y_vec.w = saxpy_element(x_vec.w, y_vec.w);
        *reinterpret_cast<float4*>(&y[first]) = y_vec;
    } else {
        // Tail or unaligned: one element at a time.
        for (int i = first; i < count && i - first < ITEMS; i++) y[i] = saxpy_element(x[i], y[i]);
    }
}

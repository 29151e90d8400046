template <typename T>
__global__ void row_by_row(const T* a, const T* b, T* c, int m, int n, int depth) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m) return;
    // Scale the row first.
    for (int j = 0; j < n; j++) {
        c[i * n + j] *= 2;
        for (int k = 0; k < depth; k++) {
            const T left = a[i * depth + k];
            c[i * n + j] += left * b[k * n + j];
        }
    }
}

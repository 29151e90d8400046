// grid: (max(m, 1) + BLOCK_X - 1) / BLOCK_X, (max(m - 1, 1) + BLOCK_Y - 1) / BLOCK_Y
// block: BLOCK_X, BLOCK_Y
constexpr int BLOCK_X = 32;  // threads per block along x
constexpr int BLOCK_Y = 8;  // threads per block along y

__global__ void correlation(float* symmat, float* data, int m, int n) {
    int j1 = blockIdx.y * BLOCK_Y + threadIdx.y;
    int j2 = blockIdx.x * BLOCK_X + threadIdx.x;
    if (j1 >= m - 1 || j2 >= m || j2 < j1 + 1) return;
    float symmat_value = 0.0;
    for (int i = 0; i < n; i++) symmat_value += data[i * m + j1] * data[i * m + j2];
    symmat[j1 * m + j2] = symmat_value;
    symmat[j2 * m + j1] = symmat[j1 * m + j2];
    // Done once, and not for each j2.
    if (j2 == j1 + 1) {
        symmat[j1 * m + j1] = 1.0;
    }
}

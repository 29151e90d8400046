// Usage: matmul [M [N [K]]]
#include "example.h"

// C = A * B, where A is m x k and B is k x n.
__global__ void matmul(const float* A, const float* B, float* C, int m, int n, int k) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < m && col < n) {
        C[row * n + col] = 0.0f;
        for (int i = 0; i < k; i++) {
            C[row * n + col] += A[row * k + i] * B[i * n + col];
        }
    }
}

int main(int argc, char** argv) {
    int m = size_argument(argc, argv, 1, 512);
    int n = size_argument(argc, argv, 2, m);
    int k = size_argument(argc, argv, 3, n);
    float* A = random_array((size_t)m * k);
    float* B = random_array((size_t)k * n);
    float* C = random_array((size_t)m * n);

    dim3 block(32, 32);
    dim3 grid((m + 31) / 32, (n + 31) / 32);
    matmul<<<grid, block>>>(A, B, C, m, n, k);

    // Large products are checked in their first rows only.
    size_t checked = (size_t)n * (m <= 512 ? m : 8);
    return self_check(C, checked, 1e-6 * k, [&](size_t at) {
        double sum = 0;
        for (size_t i = 0; i < (size_t)k; i++) sum += A[at / n * k + i] * B[i * n + at % n];
        return sum;
    });
}

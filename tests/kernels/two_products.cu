// D = (A * B) * A, negated. The launches share their geometry.
#include "example.h"

__global__ void first(const float* A, const float* B, float* C, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < n && col < n) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum += A[row * n + k] * B[k * n + col];
        C[row * n + col] = sum;
    }
}

__global__ void second(const float* C, const float* A, float* D, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < n && col < n) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum -= C[row * n + k] * A[k * n + col];
        D[row * n + col] = sum;
    }
}

__global__ void mark(float* done) { *done = 1; }

int main(int argc, char** argv) {
    int n = size_argument(argc, argv, 1, 128);
    float *A = random_array(n * n), *B = random_array(n * n), *C = random_array(n * n), *D = random_array(n * n);
    dim3 block(32, 32);
    dim3 grid((n + 31) / 32, (n + 31) / 32);
    first<<<grid, block>>>(A, B, C, n);
    second<<<grid, block>>>(C, A, D, n);
    mark<<<1, 1>>>(random_array(1));
    return self_check(D, n, 1e-3, [&](size_t col) {
        double sum = 0;
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++) sum -= A[j] * B[j * n + k] * A[k * n + col];
        return sum;
    });
}

// Usage: matvec [ROWS [COLS]]
#include "example.h"

// y = A * x
__global__ void matvec(const float* A, const float* x, float* y, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    y[row] = 0.0f;
    for (int col = 0; col < cols; col++) {
        y[row] += A[row * cols + col] * x[col];
    }
}

int main(int argc, char** argv) {
    int rows = size_argument(argc, argv, 1, 2048);
    int cols = size_argument(argc, argv, 2, rows);
    float* A = random_array((size_t)rows * cols);
    float* x = random_array(cols);
    float* y = random_array(rows);

    matvec<<<(rows + 255) / 256, 256>>>(A, x, y, rows, cols);

    return self_check(y, rows, 1e-6 * cols, [&](size_t row) {
        double sum = 0;
        for (int col = 0; col < cols; col++) sum += A[row * cols + col] * x[col];
        return sum;
    });
}

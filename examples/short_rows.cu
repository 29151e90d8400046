// Usage: short_rows [ROWS [COLS]]
#include "example.h"

#define THREADS 256

// A block adds up each row, which suits long rows.
__global__ void row_sums(const float* x, float* sums, int rows, int cols) {
    __shared__ float partial[THREADS];
    int row = blockIdx.x;
    float sum = 0.0f;
    for (int col = threadIdx.x; col < cols; col += THREADS) sum += x[(size_t)row * cols + col];
    partial[threadIdx.x] = sum;
    __syncthreads();
    for (int stride = THREADS / 2; stride > 0; stride /= 2) {
        if (threadIdx.x < stride) partial[threadIdx.x] += partial[threadIdx.x + stride];
        __syncthreads();
    }
    if (threadIdx.x == 0) sums[row] = partial[0];
}

int main(int argc, char** argv) {
    int rows = size_argument(argc, argv, 1, 16384);
    int cols = size_argument(argc, argv, 2, 96);
    float* x = random_array((size_t)rows * cols);
    float* sums = random_array(rows);

    row_sums<<<rows, THREADS>>>(x, sums, rows, cols);

    return self_check(sums, rows, 1e-5 + 1e-6 * cols, [&](size_t row) {
        double sum = 0;
        for (int col = 0; col < cols; col++) sum += x[row * cols + col];
        return sum;
    });
}

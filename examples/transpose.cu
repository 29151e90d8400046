// Usage: transpose [ROWS [COLS]]
#include "example.h"

__global__ void transpose(const float* in, float* out, int rows, int cols) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && col < cols) {
        out[col * rows + row] = in[row * cols + col];
    }
}

int main(int argc, char** argv) {
    int rows = size_argument(argc, argv, 1, 2048);
    int cols = size_argument(argc, argv, 2, rows);
    float* in = random_array((size_t)rows * cols);
    float* out = random_array((size_t)rows * cols);

    dim3 block(32, 8);
    dim3 grid((cols + 31) / 32, (rows + 7) / 8);
    transpose<<<grid, block>>>(in, out, rows, cols);

    return self_check(out, (size_t)rows * cols, 0, [&](size_t at) {
        return in[at % rows * cols + at / rows];
    });
}

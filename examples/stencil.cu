// Usage: stencil [ROWS [COLS]]
#include <utility>
#include <vector>

#include "example.h"

// One step of heat diffusion. The border keeps its values.
__global__ void diffuse(const float* in, float* out, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row > 0 && row < rows - 1 && col > 0 && col < cols - 1) {
        int at = row * cols + col;
        out[at] = 0.2f * (in[at] + in[at - 1] + in[at + 1] + in[at - cols] + in[at + cols]);
    }
}

int main(int argc, char** argv) {
    const int steps = 6;
    int rows = size_argument(argc, argv, 1, 1024);
    int cols = size_argument(argc, argv, 2, rows);
    size_t cells = (size_t)rows * cols;
    float* current = random_array(cells);
    float* next = random_array(cells);
    cudaMemcpy(next, current, cells * sizeof(float), cudaMemcpyDefault);
    std::vector<float> expected(current, current + cells);

    dim3 block(16, 16);
    dim3 grid((rows + 15) / 16, (cols + 15) / 16);
    for (int step = 0; step < steps; step++) {
        diffuse<<<grid, block>>>(current, next, rows, cols);
        std::swap(current, next);
    }

    for (int step = 0; step < steps; step++) {
        std::vector<float> in = expected;
        for (int row = 1; row < rows - 1; row++) {
            for (int at = row * cols + 1; at < (row + 1) * cols - 1; at++) {
                expected[at] = 0.2f * (in[at] + in[at - 1] + in[at + 1] + in[at - cols] + in[at + cols]);
            }
        }
    }
    return self_check(current, cells, 1e-5, [&](size_t at) { return expected[at]; });
}

#include "scale.h"

consteval float factor() { return FACTOR; }

__global__ void scale(const float* in, float* out, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < n && col < n) out[row * n + col] = factor() * in[row * n + col] + offset(row);
}

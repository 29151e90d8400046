#include "weights.h"

static __global__ void fill(float* x, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < n && col < n) x[row * n + col] = weight;
}

void second(float* x, Size size) {
    float own = 3;
    cudaMemcpyToSymbol(weight, &own, sizeof own);
    fill<<<dim3((size.n + 31) / 32, (size.n + 7) / 8), dim3(32, 8)>>>(x, size.n);
    weigh<<<1, 4>>>(x);
}

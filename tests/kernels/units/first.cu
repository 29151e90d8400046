#include "weights.h"

void second(float* x, Size size);

static __global__ void fill(float* x, int n) { x[threadIdx.x] = n; }

int main() {
    float *x, own = 2;
    cudaMallocManaged(&x, SIZE * SIZE * sizeof(float));
    cudaMemcpyToSymbol(weight, &own, sizeof own);
    second(x, {SIZE});
    fill<<<1, 2>>>(x, 5);
    weigh<<<1, 1>>>(x);
    cudaDeviceSynchronize();
    return x[0] != 10 || x[1] != 5 || x[2] != 9 || x[SIZE] != 3;
}

#include "scale.h"

__device__ float offset(int row) { return row % 2; }

int main() {
    int n = read_size();
    float *in, *out;
    cudaMallocManaged(&in, n * n * sizeof(float));
    cudaMallocManaged(&out, n * n * sizeof(float));
    for (int i = 0; i < n * n; i++) in[i] = i % 7;
    scale<<<dim3((n + 31) / 32, (n + 7) / 8), dim3(32, 8)>>>(in, out, n);
    cudaDeviceSynchronize();
    return out[n + 1] != FACTOR * in[n + 1] + 1;
}

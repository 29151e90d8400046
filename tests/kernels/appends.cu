// Kernels whose results are defined only with the user's help, or only in lockstep.
#include "example.h"

__global__ void keep_positive(const float* in, int* places, float* values, int* count, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && in[i] > 0) {
        int slot = atomicAdd(count, 1);
        places[slot] = i;
        values[slot] = in[i] * 3.1f;
    }
}

__global__ void squares(const float* in, float* scratch, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        scratch[i] = expf(in[i]);
        out[i] = scratch[i] * scratch[i];
    }
}

// It is launched with four rows of threads, and each row does all of the work.
__global__ void add_columns(const float* in, float* sums, int n) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (col < n) {
        for (int row = 0; row < n; row++) sums[col] += in[row * n + col];
    }
}

int main() {
    int n = 96;
    float *in = random_array(n * n), *first = random_array(n), *second = random_array(n);
    int *places, *count;
    cudaMalloc(&places, n * sizeof(int));
    cudaMalloc(&count, sizeof(int));
    cudaMemset(count, 0, sizeof(int));
    keep_positive<<<(n + 31) / 32, 32>>>(in, places, first, count, n);
    squares<<<(n + 31) / 32, 32>>>(in, first, second, n);
    add_columns<<<(n + 31) / 32, dim3(32, 4)>>>(in, second, n);
}

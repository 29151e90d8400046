// Usage: reduction [N]
#include "example.h"

#define THREADS 256

// Adds the sum of `values` to `*total`.
__global__ void sum(const float* values, float* total, int n) {
    __shared__ float partial[THREADS];
    int i = blockIdx.x * THREADS + threadIdx.x;
    partial[threadIdx.x] = i < n ? values[i] : 0.0f;
    __syncthreads();
    for (int stride = THREADS / 2; stride > 0; stride /= 2) {
        if (threadIdx.x < stride) {
            partial[threadIdx.x] += partial[threadIdx.x + stride];
        }
        __syncthreads();
    }
    if (threadIdx.x == 0) {
        atomicAdd(total, partial[0]);
    }
}

int main(int argc, char** argv) {
    int n = size_argument(argc, argv, 1, 1 << 20);
    float* values = random_array(n);
    float* total = random_array(1);
    *total = 0.0f;

    sum<<<(n + THREADS - 1) / THREADS, THREADS>>>(values, total, n);

    return self_check(total, 1, 1e-5 + 1e-7 * n, [&](size_t) {
        double expected = 0;
        for (int i = 0; i < n; i++) expected += values[i];
        return expected;
    });
}

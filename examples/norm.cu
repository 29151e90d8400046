// Usage: norm [N]
#include "example.h"

#define THREADS 256

// Stores the Euclidean length of `x` in `*result`. One block does all the work.
__global__ void length(const float* x, float* result, int n) {
    __shared__ float sums[THREADS];
    float sum = 0.0f;
    for (int i = threadIdx.x; i < n; i += THREADS) sum += x[i] * x[i];
    sums[threadIdx.x] = sum;
    __syncthreads();
    for (int stride = THREADS / 2; stride > 0; stride /= 2) {
        if (threadIdx.x < stride) sums[threadIdx.x] += sums[threadIdx.x + stride];
        __syncthreads();
    }
    if (threadIdx.x == 0) *result = sqrtf(sums[0]);
}

int main(int argc, char** argv) {
    int n = size_argument(argc, argv, 1, 1 << 20);
    float* x = random_array(n);
    float* result = random_array(1);

    length<<<1, THREADS>>>(x, result, n);

    return self_check(result, 1, 1e-4 * std::sqrt(n + 1.0), [&](size_t) {
        double sum = 0;
        for (int i = 0; i < n; i++) sum += x[i] * x[i];
        return std::sqrt(sum);
    });
}

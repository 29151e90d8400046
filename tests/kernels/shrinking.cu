// Each launch works on one row less than the one before, as in a factorization.
#include "example.h"

__global__ void tidy(float* a) { a[0] = 1.0f; }

__global__ void eliminate(float* a, int n, int step) {
    int i = step + 1 + blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) a[i] -= 0.5f * a[step];
}

int main() {
    const int n = 200;
    float* a = random_array(n);
    tidy<<<1, 1>>>(a);
    for (int step = 0; step < n - 1; step++) {
        eliminate<<<(n - step + 30) / 32, 32>>>(a, n, step);
    }
}

// Usage: elementwise [N]
#include "example.h"

// out = a * x + y
__global__ void saxpy(float a, const float* x, const float* y, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        out[i] = a * x[i] + y[i];
    }
}

int main(int argc, char** argv) {
    int n = size_argument(argc, argv, 1, 1 << 22);
    float* x = random_array(n);
    float* y = random_array(n);
    float* out = random_array(n);

    saxpy<<<(n + 255) / 256, 256>>>(2.5f, x, y, out, n);

    return self_check(out, n, 1e-6, [&](size_t i) { return 2.5f * x[i] + y[i]; });
}

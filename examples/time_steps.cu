// Usage: time_steps [N]
#include <algorithm>
#include <vector>

#include "example.h"

__global__ void mix(const float* field, const float* source, float* mixed, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) mixed[i] = 0.75f * field[i] + 0.25f * source[i];
}

__global__ void clip(const float* mixed, float* clipped, float limit, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) clipped[i] = fminf(fmaxf(mixed[i], -limit), limit);
}

__global__ void weigh(const float* clipped, const float* weights, float* weighed, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) weighed[i] = clipped[i] * weights[i];
}

// Each cell also takes from the next.
__global__ void spread(const float* weighed, float* field, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) field[i] = weighed[i] + (i + 1 < n ? weighed[i + 1] : 0.0f);
}

int main(int argc, char** argv) {
    const int steps = 3;
    const float limit = 0.5f;
    int n = size_argument(argc, argv, 1, 1 << 20);
    float* field = random_array(n);
    float* source = random_array(n);
    float* weights = random_array(n);
    float *mixed, *clipped, *weighed;
    cudaMalloc(&mixed, n * sizeof(float));
    cudaMalloc(&clipped, n * sizeof(float));
    cudaMalloc(&weighed, n * sizeof(float));
    std::vector<float> state(field, field + n), expected(n);

    int blocks = (n + 255) / 256;
    for (int step = 0; step < steps; step++) {
        mix<<<blocks, 256>>>(field, source, mixed, n);
        clip<<<blocks, 256>>>(mixed, clipped, limit, n);
        weigh<<<blocks, 256>>>(clipped, weights, weighed, n);
        spread<<<blocks, 256>>>(weighed, field, n);
    }
    std::vector<float> found(n);
    cudaMemcpy(found.data(), clipped, n * sizeof(float), cudaMemcpyDeviceToHost);

    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < n; i++) {
            expected[i] = std::min(std::max(0.75f * state[i] + 0.25f * source[i], -limit), limit);
        }
        for (int i = 0; i < n; i++) {
            state[i] = expected[i] * weights[i] + (i + 1 < n ? expected[i + 1] * weights[i + 1] : 0.0f);
        }
    }
    return self_check(found.data(), n, 1e-5, [&](size_t i) { return expected[i]; });
}

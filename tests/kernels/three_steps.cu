#include <vector>

__global__ void mix(const float* x, const float* y, float* mixed, int n, float share) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) mixed[i] = share * x[i] + (1 - share) * y[i];
}

__global__ void clip(float* mixed, int n, float limit) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) mixed[i] = fminf(fmaxf(mixed[i], -limit), limit);
}

__global__ void weigh(const float* mixed, const float* weights, float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = mixed[i] * weights[i];
}

// Room for more kernels.

float* filled(int n, int period) {
    std::vector<float> values(n);
    for (int i = 0; i < n; i++) values[i] = 0.25f + 0.01f * (i % period);
    float* copy;
    cudaMalloc(&copy, n * sizeof(float));
    cudaMemcpy(copy, values.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    return copy;
}

int main(int argc, char** argv) {
    int n = argc > 1 ? atoi(argv[1]) : 500;
    float *x = filled(n, 7), *y = filled(n, 11), *weights = filled(n, 13), *mixed = filled(n, 1);
    for (int step = 0; step < 6; step++) {
        mix<<<(n + 127) / 128, 128>>>(x, y, mixed, n, 0.4f);
        clip<<<(n + 63) / 64, 64>>>(mixed, n, 2.0f);
        weigh<<<(n + 127) / 128, 128>>>(mixed, weights, x, n);
    }
    float first;
    cudaMemcpy(&first, x, sizeof first, cudaMemcpyDeviceToHost);
}

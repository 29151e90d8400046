// Layers in the style of a training library, whose common header is absent.
#include <cstdlib>
#include "common.h"

__constant__ float taps[3];

__global__ void add_bias(float* out, const float* bias, int B, int T, int C) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < B * T * C) out[i] += bias[i % C];
}

__global__ void row_mean(float* mean, const float* in, int N, int C, float eps) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < N) {
        float sum = 0;
        for (int c = 0; c < C; c++) sum += in[row * C + c];
        mean[row] = sum / C + eps;
    }
}

template <unsigned int WIDTH>
__global__ void smooth(float* out, const float* in) {
    int i = blockIdx.x * WIDTH + threadIdx.x;
    out[i] = taps[threadIdx.x % 3] * in[i];
}

void bias_forward(float* out, const float* bias, int B, int T, int C, const int block_size) {
    const int N = B * T * C;
    const int grid_size = ceil_div(N, block_size);
    add_bias<<<grid_size, block_size>>>(out, bias, B, T, C);
    cudaCheck(cudaGetLastError());
}

void mean_forward(float* mean, const float* in, int B, int T, int C, int block_size) {
    const int N = B * T;
    row_mean<<<ceil_div(N, block_size), block_size>>>(mean, in, N, C, 1e-5f);
}

void forward(int version, float* out, float* mean, const float* bias, int B, int T, int C, int block_size) {
    switch (version) {
        case 1: bias_forward(out, bias, B, T, C, block_size); break;
        case 2: mean_forward(mean, out, B, T, C, block_size); break;
        default: smooth<64><<<B * T / 64, 64>>>(mean, out);
    }
}

int main(int argc, char** argv) {
    int B = 4;
    int T = 128;
    int C = 384;
    float *d_out, *d_mean, *d_bias;
    cudaCheck(cudaMalloc(&d_out, B * T * C * sizeof(float)));
    cudaCheck(cudaMalloc(&d_mean, B * T * sizeof(float)));
    cudaCheck(cudaMalloc(&d_bias, C * sizeof(float)));
    int version = 1;
    if (argc > 1) version = atoi(argv[1]);

    int block_sizes[] = {32, 64, 128, 256, 512};
    for (int j = 0; j < sizeof(block_sizes) / sizeof(int); j++) {
        int block_size = block_sizes[j];
        forward(version, d_out, d_mean, d_bias, B, T, C, block_size);
        benchmark_kernel(100, forward, version, d_out, d_mean, d_bias, B, T, C, block_size);
    }
}

// Machine learning: a residual sum, then layer normalization, in half precision.
#include <cuda_fp16.h>

#define THREADS 256
#define EPSILON 1e-5f

__device__ float block_sum(float value, float* partial) {
    partial[threadIdx.x] = value;
    __syncthreads();
    for (int stride = THREADS / 2; stride > 0; stride /= 2) {
        if (threadIdx.x < stride) partial[threadIdx.x] += partial[threadIdx.x + stride];
        __syncthreads();
    }
    float total = partial[0];
    __syncthreads();
    return total;
}

__global__ void layer_norm(const __half* in, const __half* residual, const __half* gain, const __half* bias,
                           __half* out, int tokens, int width) {
    __shared__ float partial[THREADS];
    if (blockIdx.x >= tokens) return;
    size_t start = (size_t)blockIdx.x * width;

    float sum = 0.0f;
    for (int i = threadIdx.x; i < width; i += THREADS) {
        sum += __half2float(in[start + i]) + __half2float(residual[start + i]);
    }
    float mean = block_sum(sum, partial) / width;

    float squares = 0.0f;
    for (int i = threadIdx.x; i < width; i += THREADS) {
        float centered = __half2float(in[start + i]) + __half2float(residual[start + i]) - mean;
        squares += centered * centered;
    }
    float inverse_deviation = rsqrtf(block_sum(squares, partial) / width + EPSILON);

    for (int i = threadIdx.x; i < width; i += THREADS) {
        float centered = __half2float(in[start + i]) + __half2float(residual[start + i]) - mean;
        out[start + i] = __float2half(centered * inverse_deviation * __half2float(gain[i]) + __half2float(bias[i]));
    }
}

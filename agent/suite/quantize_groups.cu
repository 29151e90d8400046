// Machine learning: half weights to 8 bits, with a scale for each group of 32.
#include <cuda_fp16.h>

#define GROUP 32
#define FULL_MASK 0xffffffffu
#define LARGEST_CODE 127.0f

__device__ float warp_max(float value) {
    for (int offset = GROUP / 2; offset > 0; offset /= 2) {
        value = fmaxf(value, __shfl_xor_sync(FULL_MASK, value, offset));
    }
    return value;
}

// The block size must be a multiple of GROUP.
__global__ void quantize_groups(const __half* weights, signed char* codes, float* scales, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float weight = i < n ? __half2float(weights[i]) : 0.0f;
    float largest = warp_max(fabsf(weight));
    if (i >= n) return;

    float scale = largest > 0.0f ? largest / LARGEST_CODE : 1.0f;
    codes[i] = (signed char)__float2int_rn(weight / scale);
    if (i % GROUP == 0) scales[i / GROUP] = scale;
}

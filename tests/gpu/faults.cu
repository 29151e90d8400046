// One kernel for each fault that the emulator and compute-sanitizer should both find, and a right one.
// Usage: faults NAME. Above each kernel: the emulator's kind of fault, and the sanitizer's tool.
#include <cstring>

// expect: out_of_bounds memcheck
__global__ void global_overrun(const float* in, float* out) { out[threadIdx.x + 1] = in[threadIdx.x]; }

// expect: out_of_bounds memcheck
__global__ void shared_overrun(const float* in, float* out) {
    __shared__ float tile[64];
    tile[threadIdx.x * 64] = in[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x & 1];
}

// expect: misaligned memcheck
__global__ void misaligned(const float* in, float* out) { *(float4*)out = *(const float4*)(in + 1); }

// expect: race racecheck
__global__ void no_barrier(const float* in, float* out) {
    __shared__ float tile[64];
    tile[threadIdx.x] = in[threadIdx.x];
    out[threadIdx.x] = tile[63 - threadIdx.x];
}

// expect: barrier synccheck
__global__ void lane_outside_mask(const float* in, float* out) {
    out[threadIdx.x] = in[threadIdx.x];
    if (threadIdx.x < 17) __syncwarp(0xffff);
}

// expect: uninitialized initcheck
__global__ void never_written(const float* in, float* out) { out[threadIdx.x] += in[threadIdx.x]; }

// expect: none memcheck racecheck synccheck initcheck
__global__ void reversed(const float* in, float* out) {
    __shared__ float tile[64];
    tile[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = tile[63 - threadIdx.x];
}

int main(int argc, char** argv) {
    float values[64], *in, *out;
    for (int i = 0; i < 64; i++) values[i] = i + 1;
    cudaMalloc(&in, sizeof values);
    cudaMalloc(&out, sizeof values);
    cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice);
#define LAUNCH(kernel) if (argc > 1 && !std::strcmp(argv[1], #kernel)) kernel<<<1, 64>>>(in, out)
    LAUNCH(global_overrun);
    LAUNCH(shared_overrun);
    LAUNCH(misaligned);
    LAUNCH(no_barrier);
    LAUNCH(lane_outside_mask);
    LAUNCH(never_written);
    LAUNCH(reversed);
    cudaDeviceSynchronize();
}

// The microbenchmarks of `warpsmith calibrate`. Each takes a buffer and a count.
#define BENCHMARK extern "C" __global__ void

BENCHMARK idle(void*, long long) {}

BENCHMARK spin(void*, long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}

// Each cell holds the address of the next, so every load waits for the one before.
template <bool SKIPS_L1>
__device__ void chase(unsigned long long* first, long long steps) {
    unsigned long long* at = first;
#pragma unroll 8
    for (int step = 0; step < (int)steps; step++) at = (unsigned long long*)(SKIPS_L1 ? __ldcg(at) : __ldca(at));
    if (!at) *first = 0;
}

BENCHMARK chase_in_l1(unsigned long long* first, long long steps) { chase<false>(first, steps); }

BENCHMARK chase_past_l1(unsigned long long* first, long long steps) { chase<true>(first, steps); }

// Each row of the grid reads the whole buffer. The data are zeros, so nothing is written.
BENCHMARK read_past_l1(float4* data, long long) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        float4 value = __ldcg(&data[blockIdx.x * 1024 + i * 256 + threadIdx.x]);
        sum += value.x + value.y + value.z + value.w;
    }
    if (sum != 0) data->x = sum;
}

// From the first half of the buffer to the second.
BENCHMARK copy(float4* data, long long half) {
    long long i = blockIdx.x * 256ll + threadIdx.x;
    data[half + i] = data[i];
}

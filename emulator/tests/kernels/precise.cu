#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
#define T threadIdx.x

KERNEL atomic_tenths(float* y) { atomicAdd(y, 0.1f); }

KERNEL atomic_double_tenths(double* y) { atomicAdd(y, 0.1); }

KERNEL swapped_tenths(unsigned* y) {
    unsigned seen = *y, expected;
    do {
        expected = seen;
        seen = atomicCAS(y, expected, __float_as_uint(__uint_as_float(expected) + 0.1f));
    } while (seen != expected);
}

// Through local memory, shuffles, shared memory and a shared atomic.
KERNEL staged_sum(const float* x, float* y, int n) {
    __shared__ float warps[2], total;
    float parts[4] = {};
    for (int i = T; i < n; i += 64) parts[i / 64 % 4] += x[i];
    float sum = parts[0] + parts[1] + parts[2] + parts[3];
    for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
    if (T % 32 == 0) warps[T / 32] = sum;
    if (T == 0) total = 0;
    __syncthreads();
    if (T < 2) atomicAdd(&total, warps[T]);
    __syncthreads();
    if (T == 0) *y = total;
}

// Both halves stall at the same value, each with its own error.
KERNEL half_sums(const float* x, half2* pairs, half* singles, float* wide, int n) {
    half2 pair = __floats2half2_rn(0, 0);
    nv_bfloat16 brain = __float2bfloat16(0);
    for (int i = 0; i < n; i++) {
        pair += __floats2half2_rn(x[0], x[1]);
        brain += __float2bfloat16(x[0]);
    }
    pairs[0] = __lowhigh2highlow(pair);
    reinterpret_cast<unsigned*>(pairs)[1] = __byte_perm(reinterpret_cast<unsigned&>(pair), 0, 0x1032);
    atomicAdd(pairs + 2, pair);
    singles[0] = __high2half(pair);
    singles[1] = -__low2half(pair);
    // As `__bfloat162float` does it before sm_90.
    asm("mov.b32 %0, {0, %1};" : "=f"(wide[0]) : "h"(__bfloat16_as_ushort(brain)));
}

// The argument is x, less the bits that the sum with `big` drops.
template <class V> __device__ void functions(const V* x, const V* big, V* y) {
    V a = x[T] + big[0] - big[1];
    V results[] = {exp(a), log(a), sin(a), cos(a), tanh(a), pow(a, V(1.5)), sqrt(a), rsqrt(a), 1 / a,
                   fmax(a, V(3)), fabs(3 - a), log1p(a), a < 3 ? a : 2 * a, floor(a)};
    for (int i = 0; i < 14; i++) y[32 * i + T] = results[i];
}

KERNEL float_functions(const float* x, const float* big, float* y) { functions(x, big, y); }
KERNEL double_functions(const double* x, const double* big, double* y) { functions(x, big, y); }

KERNEL overwritten(float* y, int n) {
    volatile float* own = y;
    own[0] = own[0] / 3;
    own[0] = n;
    own[1] = own[1] * 3e38f;
}

KERNEL stencil(const float* x, float* y) { y[T] = 0.3 * x[T] - 0.7 * x[T + 1]; }
KERNEL widen_to_double(const float* x, double* y) { y[T] = x[T]; }
KERNEL widen_to_bits(const float* x, unsigned long long* y) { atomicExch(y + T, __double_as_longlong(x[T])); }

KERNEL double_sum(const float* x, float* y, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += x[i];
    *y = sum;
}

#include <cuda_fp16.h>

#include "harness.cuh"

// Each thread has the cell to itself, so that what an atomic returns is defined.
template <class T, class F> __device__ void apply(Case& t, u64* cell, T first, F operation) {
    T* typed = reinterpret_cast<T*>(cell);
    *typed = first;
    t.put(operation(typed));
    t.put(*static_cast<volatile T*>(typed));
    *cell = 0;
}

#define APPLY(T, first, call) apply<T>(t, cell, first, [&](T* p) { return call; });

__device__ __forceinline__ void every_operation(Case& t, u64* cell) {
    APPLY(u32, t.a, atomicAdd(p, t.b))
    APPLY(int, t.a, atomicMin(p, int(t.b)))
    APPLY(u32, t.a, atomicMax(p, t.b))
    APPLY(u32, t.a % 4, atomicInc(p, t.b % 4))
    APPLY(u32, t.a % 4, atomicDec(p, t.b % 4))
    APPLY(u32, t.a, atomicAnd(p, t.b))
    APPLY(u32, t.a, atomicOr(p, t.b))
    APPLY(u32, t.a, atomicXor(p, t.b))
    APPLY(u32, t.a, atomicExch(p, t.b))
    APPLY(u32, t.a % 2, atomicCAS(p, t.b % 2, t.c))
    APPLY(u64, t.A, atomicAdd(p, t.B))
    APPLY(i64, t.A, atomicMax(p, i64(t.B)))
    APPLY(u64, t.A, atomicMin(p, t.B))
    APPLY(u64, t.A, atomicCAS(p, t.a % 2 ? t.A : t.B, t.C))
    APPLY(u16, t.a % 2, atomicCAS(p, u16(t.b % 2), u16(t.c)))
    APPLY(float, t.x, atomicAdd(p, t.y))
    APPLY(double, t.X, atomicAdd(p, t.Y))
}

KERNEL(atomic_global) { every_operation(t, t.out + 63); }

KERNEL(atomic_shared) {
    __shared__ u64 cells[128];
    every_operation(t, cells + threadIdx.x);
}

KERNEL(atomic_contended) {
    __shared__ u32 bins[8];
    __shared__ u64 total;
    __shared__ __half2 halves;
    if (threadIdx.x < 8) bins[threadIdx.x] = 0;
    if (threadIdx.x == 0) total = 0, halves = __floats2half2_rn(0, 0);
    __syncthreads();
    atomicAdd(&bins[t.a % 8], t.b);
    atomicAdd(&total, t.C);
    atomicAdd(&halves, __floats2half2_rn(t.a % 4, t.b % 8));
    __syncthreads();
    t.put(bins[threadIdx.x % 8]), t.put(total), t.put(__low2float(halves)), t.put(__high2float(halves));
}

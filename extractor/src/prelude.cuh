// What nvcc gives every file and clang does not.
#pragma once

#include <assert.h>
#include <time.h>

// Templates, so that a program's own `min` and `max` win.
template <class A, class B>
__host__ auto min(A a, B b) -> decltype(a + b) { return b < a ? b : a; }
template <class A, class B>
__host__ auto max(A a, B b) -> decltype(a + b) { return a < b ? b : a; }

// The rest are templates too, so that what clang or a header has wins. They are never run: it is enough
// that they touch the same memory as nvcc's.
template <class T> struct warpsmith_same { using type = T; };
#define WARPSMITH_INTRINSIC template <class T> static __device__ __forceinline__
#define WARPSMITH_VALUE typename warpsmith_same<T>::type

// Loads and stores with a cache hint.
#define WARPSMITH_LOAD(name) WARPSMITH_INTRINSIC T name(const T *from) { return *from; }
#define WARPSMITH_STORE(name) WARPSMITH_INTRINSIC void name(T *to, WARPSMITH_VALUE value) { *to = value; }
WARPSMITH_LOAD(__ldca) WARPSMITH_LOAD(__ldcg) WARPSMITH_LOAD(__ldcs) WARPSMITH_LOAD(__ldcv) WARPSMITH_LOAD(__ldlu)
WARPSMITH_STORE(__stcg) WARPSMITH_STORE(__stcs) WARPSMITH_STORE(__stwb) WARPSMITH_STORE(__stwt)

#define __NV_ATOMIC_RELAXED 0
#define __NV_ATOMIC_CONSUME 1
#define __NV_ATOMIC_ACQUIRE 2
#define __NV_ATOMIC_RELEASE 3
#define __NV_ATOMIC_ACQ_REL 4
#define __NV_ATOMIC_SEQ_CST 5
#define __NV_THREAD_SCOPE_THREAD 0
#define __NV_THREAD_SCOPE_BLOCK 1
#define __NV_THREAD_SCOPE_CLUSTER 2
#define __NV_THREAD_SCOPE_DEVICE 3
#define __NV_THREAD_SCOPE_SYSTEM 4

// The last two parameters are the order and the scope.
#define WARPSMITH_ATOMIC(operation)                                                                \
    WARPSMITH_INTRINSIC T __nv_atomic_fetch_##operation(T *at, WARPSMITH_VALUE value, int, int = 0) { \
        return __atomic_fetch_##operation(at, value, __ATOMIC_RELAXED);                            \
    }                                                                                              \
    WARPSMITH_INTRINSIC void __nv_atomic_##operation(T *at, WARPSMITH_VALUE value, int, int = 0) { \
        __atomic_fetch_##operation(at, value, __ATOMIC_RELAXED);                                   \
    }
WARPSMITH_ATOMIC(add) WARPSMITH_ATOMIC(sub) WARPSMITH_ATOMIC(min) WARPSMITH_ATOMIC(max)
WARPSMITH_ATOMIC(and) WARPSMITH_ATOMIC(or) WARPSMITH_ATOMIC(xor)

WARPSMITH_INTRINSIC T __nv_atomic_load_n(const T *at, int, int = 0) { return *at; }
WARPSMITH_INTRINSIC void __nv_atomic_load(const T *at, T *old, int, int = 0) { *old = *at; }
WARPSMITH_INTRINSIC void __nv_atomic_store_n(T *at, WARPSMITH_VALUE value, int, int = 0) { *at = value; }
WARPSMITH_INTRINSIC void __nv_atomic_store(T *at, const T *value, int, int = 0) { *at = *value; }
WARPSMITH_INTRINSIC void __nv_atomic_exchange(T *at, T *value, T *old, int, int = 0) {
    __atomic_exchange(at, value, old, __ATOMIC_RELAXED);
}
WARPSMITH_INTRINSIC T __nv_atomic_exchange_n(T *at, WARPSMITH_VALUE value, int, int = 0) {
    T old;
    __atomic_exchange(at, &value, &old, __ATOMIC_RELAXED);
    return old;
}
WARPSMITH_INTRINSIC bool __nv_atomic_compare_exchange(T *at, T *expected, T *value, bool, int, int, int = 0) {
    return __atomic_compare_exchange(at, expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}
WARPSMITH_INTRINSIC bool __nv_atomic_compare_exchange_n(T *at, T *expected, WARPSMITH_VALUE value, bool, int, int, int = 0) {
    return __atomic_compare_exchange(at, expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}
WARPSMITH_INTRINSIC void __nv_atomic_thread_fence(T, int = 0) { __threadfence(); }

#if __CUDA_ARCH__ >= 900
// Each component is added atomically, but not the vector.
template <class = void> static __device__ __forceinline__ float2 atomicAdd(float2 *at, float2 value) {
    return {atomicAdd(&at->x, value.x), atomicAdd(&at->y, value.y)};
}
template <class = void> static __device__ __forceinline__ float4 atomicAdd(float4 *at, float4 value) {
    return {atomicAdd(&at->x, value.x), atomicAdd(&at->y, value.y), atomicAdd(&at->z, value.z), atomicAdd(&at->w, value.w)};
}
#endif

#include "harness.cuh"

__constant__ int primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ double weights[4] = {0.5, -1.25, 3.0};
__device__ const char greeting[] = "hello, warp";
__device__ const double* second_weight = &weights[1];

// Stores 32 bytes, overwrites parts, and loads them back at every width. The addresses are generic.
__device__ __noinline__ void every_width(Case& t, u64* words) {
    char* bytes = reinterpret_cast<char*>(words);
    *reinterpret_cast<ulonglong2*>(bytes) = {t.A, t.B};
    *reinterpret_cast<uint4*>(bytes + 16) = {t.a, t.b, t.c, t.d};
    asm volatile("st.u8 [%0], %1;" ::"l"(bytes + t.a % 32), "r"(t.b) : "memory");
    asm volatile("st.u16 [%0], %1;" ::"l"(bytes + t.b % 16 * 2), "h"(u16(t.c)) : "memory");
    asm volatile("st.v2.u8 [%0], {%1, %2};" ::"l"(bytes + t.c % 16 * 2), "r"(t.a), "r"(t.d) : "memory");
#define LOAD(type, k, size) PTX("ld" type " %0, [%1];", k, "l"(bytes + t.d % (32 / size) * size))
    LOAD(".s8", r, 1) LOAD(".u8", r, 1) LOAD(".s8", l, 1) LOAD(".s8", h, 1) LOAD(".s16", r, 2) LOAD(".u16", l, 2)
    LOAD(".s32", l, 4) LOAD(".u32", l, 4) LOAD(".u64", l, 8)
    PTX("{ .reg .b16 p, q, s, u; ld.v4.s8 {p, q, s, u}, [%1]; mov.b64 %0, {u, s, q, p}; }", l, "l"(bytes + 4))
    PTX("{ .reg .b16 p, q, s, u; ld.v4.u16 {p, q, s, u}, [%1+8]; mov.b64 %0, {u, s, q, p}; }", l, "l"(bytes))
    t.put(int(__isShared(words))), t.put(int(__isLocal(words))), t.put(int(__isGlobal(words)));
}

KERNEL(memory_generic_addresses) {
    __shared__ __align__(16) u64 shared[128][4];
    __align__(16) u64 local[4];
    u64* spaces[] = {shared[threadIdx.x], local, t.out + 60};
    for (u32 turn = 0; turn < 3; turn++) every_width(t, spaces[(threadIdx.x + turn) % 3]);
}

KERNEL(memory_module_variables) {
    t.put(primes[t.a % 8]), t.put(weights[t.b % 4]), t.put(int(greeting[t.c % 12])), t.put(second_weight[t.d % 2]);
}

KERNEL(memory_shared_exchange) {
    __shared__ float4 vectors[128];
    __shared__ unsigned char bytes[128];
    vectors[threadIdx.x] = {t.x, t.y, t.z, 1.0f};
    bytes[threadIdx.x] = t.a;
    __syncthreads();
    float4 other = vectors[t.b % 128];
    t.put(other.x), t.put(other.y), t.put(other.z), t.put(other.w), t.put(int(bytes[t.c % 128]));
}

KERNEL(memory_local_array) {
    u32 table[24];
    for (u32 i = 0; i < 24; i++) table[i] = t.a * i;
    for (u32 i = 0; i < 24; i++) table[(t.b + i) % 24] += table[(t.c + 7 * i) % 24];
    for (u32 i = 0; i < 24; i++) t.put(table[i]);
}

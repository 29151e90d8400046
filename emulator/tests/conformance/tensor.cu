// Tensor cores and asynchronous copies. Matrices hold small integers, so that every sum is exact.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "harness.cuh"

using namespace nvcuda;

__device__ float small(u32 bits) { return int(bits % 9) - 4; }
__device__ u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ u32 halves(u32 bits) {
    return __half_as_ushort(small(bits)) | u32(__half_as_ushort(small(bits >> 8))) << 16;
}

__device__ u32 brains(u32 bits) { return __float_as_uint(small(bits)) >> 16 | __float_as_uint(small(bits >> 8)); }
__device__ u32 single(u32 bits) { return __float_as_uint(small(bits)); }
__device__ u32 bytes(u32 bits) { return bits; }

#define MMA(opcode, T, k, make)                                                                              \
    {                                                                                                        \
        T d[4] = {T(small(t.a >> 4)), T(small(t.b >> 4)), T(small(t.c >> 4)), T(small(t.d >> 4))};           \
        asm volatile("mma.sync.aligned." opcode " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"     \
                     : "+" #k(d[0]), "+" #k(d[1]), "+" #k(d[2]), "+" #k(d[3])                                \
                     : "r"(make(t.a)), "r"(make(t.b)), "r"(make(t.c)), "r"(make(t.d)), "r"(make(t.A >> 32)), \
                       "r"(make(t.B >> 32)));                                                                \
        for (T value : d) t.put(int(value));                                                                 \
    }

KERNEL(tensor_mma) {
    MMA("m16n8k16.row.col.f32.f16.f16.f32", float, f, halves)
    MMA("m16n8k16.row.col.f32.bf16.bf16.f32", float, f, brains)
    MMA("m16n8k8.row.col.f32.tf32.tf32.f32", float, f, single)
    MMA("m16n8k32.row.col.s32.s8.u8.s32", int, r, bytes)
    double d[2] = {small(t.c), small(t.d)};
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                 : "+d"(d[0]), "+d"(d[1])
                 : "d"(double(small(t.a))), "d"(double(small(t.b))));
    t.put(int(d[0])), t.put(int(d[1]));
}

KERNEL(tensor_ldmatrix) {
    __shared__ uint4 rows[128];
    rows[threadIdx.x] = {t.a, t.b, t.c, t.d};
    __syncthreads();
    u32 address = shared_address(&rows[t.b % 128]), r[4];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(address));
    for (u32 word : r) t.put(word);
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];" : "=r"(r[0]), "=r"(r[1]) : "r"(address));
    t.put(r[0]), t.put(r[1]);
}

template <int M, int N, int K, class Input, class Stored, class Sum, class LayoutA, class LayoutB>
__device__ void product(Case& t, wmma::layout_t layout) {
    __shared__ __align__(32) Stored a[32 * 32], b[32 * 32];
    __shared__ __align__(32) Sum c[32 * 32];
    for (u32 i = threadIdx.x; i < 32 * 32; i += 128) {
        a[i] = Stored(small(t.a >> i / 128)), b[i] = Stored(small(t.b >> i / 128)), c[i] = Sum(small(t.c >> i / 128));
    }
    __syncthreads();
    if (threadIdx.x < 32) {
        wmma::fragment<wmma::matrix_a, M, N, K, Input, LayoutA> left;
        wmma::fragment<wmma::matrix_b, M, N, K, Input, LayoutB> right;
        wmma::fragment<wmma::accumulator, M, N, K, Sum> sum;
        wmma::load_matrix_sync(left, a, 32);
        wmma::load_matrix_sync(right, b, 32);
        wmma::load_matrix_sync(sum, c, 32, layout);
        wmma::mma_sync(sum, left, right, sum);
        wmma::store_matrix_sync(c, sum, 32, layout);
    }
    __syncthreads();
    for (u32 i = threadIdx.x; i < 32 * 32; i += 128) t.put(int(c[i]));
}

using Row = wmma::row_major;
using Column = wmma::col_major;

KERNEL(tensor_wmma_halves) {
    product<16, 16, 16, __half, __half, float, Row, Column>(t, wmma::mem_row_major);
    product<16, 16, 16, __half, __half, __half, Column, Row>(t, wmma::mem_col_major);
    product<32, 8, 16, __half, __half, float, Row, Row>(t, wmma::mem_col_major);
    product<8, 32, 16, __nv_bfloat16, __nv_bfloat16, float, Column, Column>(t, wmma::mem_row_major);
}

KERNEL(tensor_wmma_others) {
    product<16, 16, 8, wmma::precision::tf32, float, float, Row, Row>(t, wmma::mem_row_major);
    product<16, 16, 16, signed char, signed char, int, Column, Column>(t, wmma::mem_row_major);
    product<8, 8, 4, double, double, double, Row, Column>(t, wmma::mem_row_major);
}

KERNEL(tensor_async_copies) {
    __shared__ __align__(16) u64 staged[128][6];
    t.put(t.A), t.put(t.B);
    __syncthreads();
    u32 own = shared_address(staged[threadIdx.x]);
    size_t source = __cvta_generic_to_global(t.out - 2);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(own), "l"(source) : "memory");
    asm volatile("cp.async.commit_group;" ::: "memory");
    asm volatile("cp.async.cg.shared.global [%0+16], [%1], 16, %2;" ::"r"(own), "l"(source), "r"(t.c % 5 * 4) : "memory");
    asm volatile("cp.async.ca.shared.global [%0+32], [%1+8], 8;" ::"r"(own), "l"(source) : "memory");
    asm volatile("cp.async.commit_group; cp.async.wait_group 1;" ::: "memory");
    t.put(staged[threadIdx.x][1]);
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    for (u32 word = 0; word < 5; word++) t.put(staged[t.d % 128][word]);
}

// Conformance kernels run on a GPU and on the emulator, and their outputs are compared.
//
// Each is launched with 8 blocks of 128 threads. A thread reads 4 words of `in` and owns 64 zeroed words
// of `out`. Results match bit for bit, except in kernels named `approx_*`, which store only floats and
// match to 1e-5, relative or absolute.
#pragma once

using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

struct Case {
    u64 A, B, C, D;  // The inputs,
    u32 a, b, c, d;  // halves of them,
    float x, y, z;   // those as floats,
    double X, Y, Z;  // and the inputs as doubles.
    u64* out;

    __device__ Case(const u64* in, u64* all_out) {
        u32 thread = blockIdx.x * blockDim.x + threadIdx.x;
        in += 4 * thread;
        out = all_out + 64 * thread;
        A = in[0], B = in[1], C = in[2], D = in[3];
        a = A, b = B, c = C >> 32, d = D >> 32;
        x = __uint_as_float(a), y = __uint_as_float(b), z = __uint_as_float(c);
        X = __longlong_as_double(A), Y = __longlong_as_double(B), Z = __longlong_as_double(C);
    }

    // Random floats are nearly always far apart. These are within a few binades, so that sums round.
    __device__ void narrow_exponents() {
        x = __uint_as_float(a & 0x81ffffff | 0x3e000000), y = __uint_as_float(b & 0x81ffffff | 0x3e000000);
        z = __uint_as_float(c & 0x81ffffff | 0x3e000000);
        const u64 keep = 0x803fffffffffffff, exponent = 0x3fc0000000000000;
        X = __longlong_as_double(A & keep | exponent), Y = __longlong_as_double(B & keep | exponent);
        Z = __longlong_as_double(C & keep | exponent);
    }

    __device__ void put(u64 value) { *out++ = value; }
    __device__ void put(i64 value) { put(u64(value)); }
    __device__ void put(u32 value) { put(u64(value)); }
    __device__ void put(int value) { put(u32(value)); }
    __device__ void put(u16 value) { put(u32(value)); }
    __device__ void put(float value) { put(value != value ? 0x7fffffffu : __float_as_uint(value)); }
    __device__ void put(double value) { put(value != value ? 0x7fffffffffffffffll : __double_as_longlong(value)); }
};

#define KERNEL(name)                                            \
    static __device__ __forceinline__ void name##_body(Case&);  \
    extern "C" __global__ void name(const u64* in, u64* out) {  \
        Case t(in, out);                                        \
        name##_body(t);                                         \
    }                                                           \
    static __device__ __forceinline__ void name##_body(Case& t)

// The C type of each constraint letter of inline assembly.
using type_h = u16;
using type_r = u32;
using type_l = u64;
using type_f = float;
using type_d = double;

// Stores the result of PTX text that writes %0.
#define PTX(text, result, ...)                                 \
    {                                                          \
        type_##result value;                                   \
        asm volatile(text : "=" #result(value) : __VA_ARGS__); \
        t.put(value);                                          \
    }
#define OP1(opcode, result, ...) PTX(opcode " %0, %1;", result, __VA_ARGS__)
#define OP2(opcode, result, ...) PTX(opcode " %0, %1, %2;", result, __VA_ARGS__)
#define OP3(opcode, result, ...) PTX(opcode " %0, %1, %2, %3;", result, __VA_ARGS__)
#define OP4(opcode, result, ...) PTX(opcode " %0, %1, %2, %3, %4;", result, __VA_ARGS__)
// Stores the predicate that PTX text leaves in p.
#define TEST(text, ...) PTX("{ .reg .pred p, q; " text " selp.u32 %0, 1, 0, p; }", r, __VA_ARGS__)

#define EACH_ROUNDING(apply) apply(".rn") apply(".rz") apply(".rm") apply(".rp")

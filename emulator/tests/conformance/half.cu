#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "harness.cuh"

template <class T> __device__ T as(u32 bits) {
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

template <class T> __device__ void put_pair(Case& t, T pair) { t.put(float(pair.x)), t.put(float(pair.y)); }

template <class One, class Two> __device__ void arithmetic(Case& t) {
    One a = as<One>(t.a), b = as<One>(t.b), c = as<One>(t.c);
    One ones[] = {__hadd_rn(a, b),  __hsub_rn(a, b),      __hmul_rn(a, b), __hfma(a, b, c),   __hneg(a),
                  __habs(a),        __hmin(a, b),         __hmax(a, b),    __hmax_nan(a, b),  __hadd_sat(a, b),
                  hfloor(a),        __hfma_relu(a, b, c)};
    for (One result : ones) t.put(float(result));
    t.put(int(__hlt(a, b))), t.put(int(__heq(a, b))), t.put(int(__hgeu(a, b))), t.put(int(__hisnan(a)));
    Two p = as<Two>(t.a), q = as<Two>(t.b), s = as<Two>(t.c);
    Two twos[] = {__hadd2_rn(p, q), __hsub2_rn(p, q), __hmul2_rn(p, q), __hfma2(p, q, s), __hneg2(p),
                  __habs2(p),       __hmin2(p, q),    __hmax2(p, q),    __hlt2(p, q),     __hneu2(p, q)};
    for (Two result : twos) put_pair(t, result);
    t.put(__hgt2_mask(p, q)), t.put(int(__hble2(p, q)));
}

KERNEL(half_arithmetic) { arithmetic<__half, __half2>(t); }

KERNEL(bf16_arithmetic) { arithmetic<__nv_bfloat16, __nv_bfloat162>(t); }

KERNEL(half_conversions) {
    // From well below the least half to above the greatest.
    float x = __uint_as_float(t.a & 0x807fffff | (96 + t.b % 50) << 23);
    __half halves[] = {__float2half_rn(x),   __float2half_rz(x),   __float2half_rd(x),       __float2half_ru(x),
                       __float2half_rn(t.x), __double2half(t.X),   __int2half_rn(int(t.a) >> 14),
                       __int2half_rz(t.a),   __ull2half_ru(t.A >> 48)};
    for (__half result : halves) t.put(float(result));
    __nv_bfloat16 brains[] = {__float2bfloat16_rn(t.x), __float2bfloat16_rz(t.x), __float2bfloat16_rd(t.x),
                              __float2bfloat16_ru(t.x), __double2bfloat16(t.X),   __int2bfloat16_rn(t.a)};
    for (__nv_bfloat16 result : brains) t.put(float(result));
    put_pair(t, __floats2half2_rn(x, t.y));
    put_pair(t, __floats2bfloat162_rn(x, t.y));
    __half h = as<__half>(t.a);
    t.put(__half2int_rn(h)), t.put(__half2uint_rz(h)), t.put(__half2ll_rd(h)), t.put(int(__half2short_ru(h)));
    t.put(__bfloat162int_rz(as<__nv_bfloat16>(t.a)));
}

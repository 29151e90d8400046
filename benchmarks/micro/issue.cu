// Launches, blocks, arithmetic, barriers and waves.
#include "harness.cuh"

__global__ void idle(float* out, unsigned threads) {
    if (thread_number() < threads) out[thread_number()] = 1;
}

__global__ void touch(const float* in, float* out) { out[thread_number()] = in[thread_number()]; }

struct Fma { using T = float; static __device__ T step(T x, T k) { return x * k + k; } };
struct Fma64 { using T = double; static __device__ T step(T x, T k) { return x * k + k; } };
struct Mad { using T = unsigned; static __device__ T step(T x, T k) { return x * x + k; } };
struct Mad64 { using T = unsigned long long; static __device__ T step(T x, T k) { return x * x + k; } };
struct Logic { using T = unsigned; static __device__ T step(T x, T k) { return (x >> 3) ^ (x + k); } };
struct Quotient { using T = int; static __device__ T step(T x, T k) { return 1000003 * k / (x | 1) + k; } };
struct Remainder { using T = int; static __device__ T step(T x, T k) { return x * x % (k + 1000); } };
struct Divide { using T = float; static __device__ T step(T x, T k) { return k / x + k; } };
struct Divide64 { using T = double; static __device__ T step(T x, T k) { return k / x + k; } };
struct Root { using T = float; static __device__ T step(T x, T k) { return sqrtf(x) + k; } };
struct FastSine { using T = float; static __device__ T step(T x, T k) { return __sinf(x); } };
struct Exp { using T = float; static __device__ T step(T x, T k) { return expf(-x); } };
struct Widen { using T = float; static __device__ T step(T x, T k) { return x * 0.3 + 0.7; } };
struct Shuffle { using T = float; static __device__ T step(T x, T k) { return __shfl_xor_sync(~0u, x, 1) + k; } };

// Block b runs `rounds + slope * b / 16` rounds of 16 steps on each chain.
template <typename Op, int CHAINS>
__global__ void arithmetic(float* out, int rounds, int slope, typename Op::T k) {
    typename Op::T x[CHAINS], sum = 0;
    for (int i = 0; i < CHAINS; i++) x[i] = threadIdx.x + i + 1;
    rounds += slope * (int)blockIdx.x / 16;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < 16 * CHAINS; i++) x[i % CHAINS] = Op::step(x[i % CHAINS], k);
    }
    for (int i = 0; i < CHAINS; i++) sum += x[i];
    keep(out, sum == 77777 ? -12345.0f : 0.0f);
}

__global__ void barriers(float* out, int rounds, float k) {
    float x = threadIdx.x;
#pragma unroll 8
    for (int round = 0; round < rounds; round++) {
        x = x * k + k;
        __syncthreads();
    }
    keep(out, x);
}

__global__ void short_loop(float* out, int rounds, float k) {
    float x = threadIdx.x;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) x = x * k + k;
    keep(out, x);
}

template <typename Op>
void rate_and_latency(std::string name, int rounds) {
    bench("rate-" + name, {}, {}, LAUNCH { arithmetic<Op, 4><<<SMS * 8, 256>>>(a, rounds, 0, 1); });
    bench("chain-" + name, {}, {}, LAUNCH { arithmetic<Op, 1><<<SMS, 32>>>(a, 8 * rounds, 0, 1); });
}

void cases() {
    bench("idle", {1, 32}, {}, LAUNCH { idle<<<1, 32>>>(a, 0); });
    for (int blocks : {SMS, 4096, 262144})
        for (int threads : {32, 256, 512, 1024})
            bench("idle", {blocks, threads}, {}, LAUNCH { idle<<<blocks, threads>>>(a, 0); });
    for (int blocks : {1, SMS})
        bench("touch", {blocks}, {SMS * 256, SMS * 256}, LAUNCH { touch<<<blocks, 256>>>(a, b); });

    rate_and_latency<Fma>("fma", 256);
    rate_and_latency<Fma64>("fma64", 128);
    rate_and_latency<Mad>("mad", 128);
    rate_and_latency<Mad64>("mad64", 32);
    rate_and_latency<Logic>("logic", 64);
    rate_and_latency<Quotient>("quotient", 8);
    rate_and_latency<Remainder>("remainder", 16);
    rate_and_latency<Divide>("divide", 16);
    rate_and_latency<Divide64>("divide64", 8);
    rate_and_latency<Root>("root", 16);
    rate_and_latency<FastSine>("fast-sine", 32);
    rate_and_latency<Exp>("exp", 16);
    rate_and_latency<Widen>("widen", 16);
    rate_and_latency<Shuffle>("shuffle", 64);
    for (int warps : {4, 8, 16, 32}) {
        bench("warps-one-chain", {warps}, {}, LAUNCH { arithmetic<Fma, 1><<<SMS, 32 * warps>>>(a, 2048, 0, 1); });
        bench("warps-eight-chains", {warps}, {}, LAUNCH { arithmetic<Fma, 8><<<SMS, 32 * warps>>>(a, 256, 0, 1); });
    }
    for (int threads : {32, 1024})
        bench("short-loop", {threads}, {}, LAUNCH { short_loop<<<SMS, threads>>>(a, 8192, 1); });
    for (int threads : {64, 256, 1024})
        for (int blocks : {1, 2048 / threads})
            bench("barriers", {threads, blocks}, {}, LAUNCH { barriers<<<SMS * blocks, threads>>>(a, 2048, 1); });
    for (int blocks : {66, 132, 133, 264, 265, 400})
        bench("waves", {blocks}, {}, LAUNCH { arithmetic<Fma, 4><<<blocks, 1024>>>(a, 256, 0, 1); });
    for (int blocks : {128, 1024}) {
        int slope = 4096 / blocks;
        bench("rising", {blocks}, {}, LAUNCH { arithmetic<Fma, 4><<<blocks, 512>>>(a, 1, slope, 1); });
        bench("falling", {blocks}, {}, LAUNCH { arithmetic<Fma, 4><<<blocks, 512>>>(a, 257, -slope, 1); });
    }
}

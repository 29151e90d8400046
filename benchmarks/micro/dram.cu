// DRAM: sizes, widths, bytes in flight and partial sectors.
#include "harness.cuh"

template <typename T>
__global__ void read(const T* in, float* out, int stride) { keep(out, total(in[(size_t)thread_number() * stride])); }

template <typename T>
__global__ void write(T* out, int stride) { out[(size_t)thread_number() * stride] = T{1}; }

template <typename T, int ITEMS>
__global__ void copy(const T* __restrict__ in, T* __restrict__ out) {
    unsigned first = blockIdx.x * blockDim.x * ITEMS + threadIdx.x;
    T held[ITEMS];
    for (int i = 0; i < ITEMS; i++) held[i] = in[first + i * blockDim.x];
    for (int i = 0; i < ITEMS; i++) out[first + i * blockDim.x] = held[i];
}

template <typename T>
__global__ void copy_in_turn(const T* in, T* out, unsigned count) {
#pragma unroll 1
    for (unsigned i = thread_number(); i < count; i += gridDim.x * blockDim.x) out[i] = in[i];
}

template <int UNROLL>
__global__ void sum_in_turn(const float* in, float* out, int rounds) {
    float sum = 0;
#pragma unroll UNROLL
    for (int i = 0; i < rounds; i++) sum += in[thread_number() + i * gridDim.x * blockDim.x];
    keep(out, sum);
}

__global__ void update(float4* values) { values[thread_number()].x += total(values[thread_number()]); }

__global__ void gather(const float* in, float* out, unsigned mask) {
    unsigned hash = thread_number() * 2654435761u;
    out[thread_number()] = in[(hash ^ hash >> 15) * 2246822519u >> 4 & mask];
}

// Copies a matrix of 8192 floats a row. One side goes down its columns, in runs of `run` vectors.
template <bool SCATTERS>
__global__ void copy_runs(const float4* in, float4* out, unsigned run) {
    unsigned along = thread_number(), row = along / run % 8192;
    unsigned down = row * 2048 + along / run / 8192 * run + along % run;
    out[SCATTERS ? down : along] = in[SCATTERS ? along : down];
}

// A copy through shared memory: a block lives for one round trip to DRAM, a barrier and its stores.
template <int ITEMS>
__global__ void staged_copy(const float* __restrict__ in, float* __restrict__ out) {
    extern __shared__ float stage[];
    unsigned first = blockIdx.x * blockDim.x * ITEMS + threadIdx.x;
    for (int i = 0; i < ITEMS; i++) stage[threadIdx.x + i * blockDim.x] = in[first + i * blockDim.x];
    __syncthreads();
    for (int i = 0; i < ITEMS; i++) out[first + i * blockDim.x] = stage[(threadIdx.x ^ 32) + i * blockDim.x];
}

// Unused shared memory keeps blocks off an SM.
template <int ITEMS>
void staged_copies(int threads, int shared_kib) {
    bench("staged", {ITEMS, threads, shared_kib}, {32 * MIB, 32 * MIB},
          LAUNCH { staged_copy<ITEMS><<<32 * MIB / ITEMS / threads, threads, shared_kib << 10>>>(a, b); });
}

template <typename T, int ITEMS>
void copies(std::vector<int> block_sizes) {
    constexpr size_t BYTES = 128 * MIB;
    for (int threads : block_sizes)
        bench("copy-items", {sizeof(T), ITEMS, threads}, {BYTES / 4, BYTES / 4},
              LAUNCH { copy<T, ITEMS><<<BYTES / sizeof(T) / ITEMS / threads, threads>>>((T*)a, (T*)b); });
}

void cases() {
    for (int mib : {1, 4, 16, 32, 64, 256}) {
        size_t floats = mib * MIB / 4;
        int blocks = floats / 1024;
        bench("read", {mib}, {floats}, LAUNCH { read<<<blocks, 256>>>((float4*)a, b, 1); });
        bench("write", {mib}, {floats}, LAUNCH { write<<<blocks, 256>>>((float4*)a, 1); });
        bench("copy", {mib}, {floats, floats}, LAUNCH { copy<float4, 1><<<blocks, 256>>>((float4*)a, (float4*)b); });
    }
    constexpr size_t FLOATS = 64 * MIB;
    bench("update", {}, {FLOATS}, LAUNCH { update<<<FLOATS / 1024, 256>>>((float4*)a); });
    for (int stride : {1, 2, 8, 16, 32, 64}) {
        bench("strided-read", {stride}, {FLOATS}, LAUNCH { read<<<FLOATS / stride / 256, 256>>>(a, b, stride); });
        bench("strided-write", {stride}, {FLOATS}, LAUNCH { write<<<FLOATS / stride / 256, 256>>>(a, stride); });
    }
    for (int run : {1, 2, 4, 8, 16, 32, 128}) {
        bench("read-runs", {16 * run}, {FLOATS, FLOATS},
              LAUNCH { copy_runs<false><<<FLOATS / 1024, 256>>>((float4*)a, (float4*)b, run); });
        bench("write-runs", {16 * run}, {FLOATS, FLOATS},
              LAUNCH { copy_runs<true><<<FLOATS / 1024, 256>>>((float4*)a, (float4*)b, run); });
    }
    for (int mib : {4, 256})
        bench("gather", {mib}, {mib * MIB / 4, 4 * MIB}, LAUNCH { gather<<<16384, 256>>>(a, b, mib * MIB / 4 - 1); });
    copies<char, 1>({256, 1024});
    copies<char, 4>({256});
    copies<short, 1>({256});
    copies<float, 1>({64, 128, 256, 512, 1024});
    copies<float, 2>({256, 1024});
    copies<float, 4>({256, 1024});
    copies<float, 8>({256});
    copies<float2, 1>({256});
    copies<float4, 1>({128, 1024});
    copies<float4, 4>({256});
    for (int threads : {128, 256, 1024}) staged_copies<1>(threads, 4), staged_copies<2>(threads, 8);
    for (int threads : {64, 256}) staged_copies<1>(threads, 48), staged_copies<4>(threads, 48), staged_copies<16>(threads, 48);
    constexpr size_t HALF = FLOATS / 2;
    for (int blocks : {SMS, 2 * SMS, 4 * SMS, 8 * SMS}) {
        bench("copy-in-turn", {4, blocks}, {HALF, HALF}, LAUNCH { copy_in_turn<<<blocks, 256>>>(a, b, HALF); });
        bench("copy-in-turn", {16, blocks}, {HALF, HALF},
              LAUNCH { copy_in_turn<<<blocks, 256>>>((float4*)a, (float4*)b, HALF / 4); });
    }
    for (int blocks : {16, SMS, 8 * SMS}) {
        int rounds = std::min<int>(2048, FLOATS / 256 / blocks);
        bench("sum-in-turn", {1, blocks}, {FLOATS}, LAUNCH { sum_in_turn<1><<<blocks, 256>>>(a, b, rounds); });
        bench("sum-in-turn", {4, blocks}, {FLOATS}, LAUNCH { sum_in_turn<4><<<blocks, 256>>>(a, b, rounds); });
        bench("sum-in-turn", {16, blocks}, {FLOATS}, LAUNCH { sum_in_turn<16><<<blocks, 256>>>(a, b, rounds); });
    }
}

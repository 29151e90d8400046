// Shared memory, L1, L2 and atomics.
#include "harness.cuh"

// Lane l reaches element `l / share % period * stride`.
struct Lanes { int share, period, stride; };

__device__ int element(Lanes lanes) { return threadIdx.x % 32 / lanes.share % lanes.period * lanes.stride; }

template <typename T>
__global__ void shared_loads(float* out, Lanes lanes, int rounds, int step) {
    constexpr int COUNT = 16384 / sizeof(T);
    __shared__ T tile[COUNT];
    for (int i = threadIdx.x; i < COUNT; i += blockDim.x) tile[i] = T{};
    __syncthreads();
    const T* mine = tile + element(lanes);
    float sum = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++, mine += step) {
#pragma unroll
        for (int i = 0; i < 16; i++) sum += total(mine[32 * i]);
    }
    keep(out, sum);
}

template <typename T>
__global__ void global_loads(const T* in, float* out, Lanes lanes, int rounds, int step) {
    const T* mine = in + element(lanes);
    float sum = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++, mine += step) {
#pragma unroll
        for (int i = 0; i < 8; i++) sum += total(mine[32 * i]);
    }
    keep(out, sum);
}

template <typename T>
__global__ void global_stores(T* out, Lanes lanes, int span, int rounds, int step) {
    T* mine = out + thread_number() / 32 * span + element(lanes);
#pragma unroll 4
    for (int round = 0; round < rounds; round++, mine += step) *mine = T{(float)round};
}

__global__ void shared_chase(float* out, int steps, int zero) {
    __shared__ int next[32];
    next[threadIdx.x] = threadIdx.x + zero;
    __syncthreads();
    int at = threadIdx.x;
#pragma unroll 8
    for (int i = 0; i < steps; i++) at = next[at];
    keep(out, at);
}

__global__ void global_chase(const int* zeros, float* out, int steps, unsigned mask) {
    unsigned at = threadIdx.x;
#pragma unroll 8
    for (int i = 0; i < steps; i++) at = (at + 32 + zeros[at]) & mask;
    keep(out, (int)at);
}

// Every block reads one window again and again.
__global__ void block_window(const float* in, float* out, int count, int rounds, int step) {
    float sum = 0;
    for (int round = 0; round < rounds; round++, in += step) {
#pragma unroll 8
        for (int i = threadIdx.x; i < count; i += 1024) sum += in[i];
    }
    keep(out, sum);
}

// Each row of the grid reads the whole window.
template <typename T>
__global__ void grid_window(const T* in, float* out, int stride) {
    float sum = 0;
    for (int i = 0; i < 4; i++) sum += total(in[(blockIdx.x * 1024 + i * 256 + threadIdx.x) * stride]);
    keep(out, sum);
}

// The compiler must store the cell in each round, as it may overlap `in`.
__global__ void cell_sum(const float* in, float* out, int rounds, int step) {
    for (int i = 0; i < rounds; i++) out[thread_number()] += in[i * step + threadIdx.x];
}

// Each row of the block does the same work on the same cells.
__global__ void shared_cell_sum(const float* in, float* out, int rounds) {
    for (int i = 0; i < rounds; i++) out[thread_number()] += in[i];
}

// With a store between them that may overlap, the cell is also loaded again.
__global__ void two_cells(const float* in, float* first, float* second, int rounds) {
    for (int i = 0; i < rounds; i++) {
        first[thread_number()] += in[i];
        second[thread_number()] += in[i];
    }
}

template <typename T>
__global__ void global_atomics(T* cells, unsigned count, int stride, int lanes) {
    if (threadIdx.x % 32 < lanes) atomicAdd(&cells[thread_number() % count * stride], (T)(threadIdx.x % 7));
}

template <typename T>
__global__ void shared_atomics(float* out, int count, int rounds) {
    __shared__ T cells[256];
    cells[threadIdx.x] = 0;
    __syncthreads();
    for (int i = 0; i < rounds; i++) atomicAdd(&cells[(threadIdx.x + i) & (count - 1)], (T)(threadIdx.x % 7));
    __syncthreads();
    keep(out, cells[threadIdx.x]);
}

template <typename T>
void loads(std::vector<Lanes> in_shared, std::vector<Lanes> in_l1) {
    for (Lanes l : in_shared)
        bench("shared", {sizeof(T), l.share, l.period, l.stride}, {},
              LAUNCH { shared_loads<T><<<SMS * 4, 512>>>(a, l, 64, 0); });
    for (Lanes l : in_l1)
        bench("l1", {sizeof(T), l.share, l.period, l.stride}, {MIB},
              LAUNCH { global_loads<<<SMS * 4, 512>>>((T*)a, b, l, 128, 0); });
}

void cases() {
    loads<float>({{1, 32, 1}, {1, 1, 1}, {1, 32, 2}, {1, 32, 8}, {1, 32, 32}},
                 {{1, 32, 1}, {1, 1, 1}, {1, 32, 2}, {1, 32, 4}, {1, 32, 8}, {1, 32, 32}, {1, 32, 33}, {1, 32, 1024},
                  {1, 32, 1025}, {1, 32, 1000}, {1, 32, 4096}, {16, 2, 1024}, {4, 8, 1024}, {4, 8, 1028}});
    loads<float2>({{1, 32, 1}, {1, 1, 1}, {2, 16, 1}, {1, 16, 1}}, {{1, 32, 1}});
    loads<float4>({{1, 32, 1}, {1, 1, 1}, {2, 16, 1}, {4, 8, 1}, {8, 4, 1}, {16, 2, 1}, {1, 2, 1}, {1, 4, 1},
                   {1, 8, 1}, {1, 16, 1}, {1, 16, 2}, {1, 32, 2}},
                  {{1, 32, 1}, {1, 1, 1}, {1, 32, 256}, {1, 32, 257}});
    for (int stride : {1, 2, 8, 32})
        bench("stores", {4, stride}, {SMS * 32 * 1024},
              LAUNCH { global_stores<<<SMS * 4, 256>>>(a, Lanes{1, 32, stride}, 32 * stride, 256, 0); });
    bench("stores-one-cell", {}, {SMS * 32 * 32},
          LAUNCH { global_stores<<<SMS * 4, 256>>>(a, Lanes{1, 1, 1}, 32, 256, 0); });
    for (int stride : {1, 2})
        bench("stores", {16, stride}, {SMS * 32 * 1024},
              LAUNCH { global_stores<<<SMS * 4, 256>>>((float4*)a, Lanes{1, 32, stride}, 32 * stride, 256, 0); });
    for (int stride : {1, 32})
        bench("stores-one-sm", {stride}, {32 * 1024},
              LAUNCH { global_stores<<<1, 1024>>>(a, Lanes{1, 32, stride}, 32 * stride, 256, 0); });

    bench("chase-shared", {}, {}, LAUNCH { shared_chase<<<1, 32>>>(a, 8192, 0); });
    for (int kib : {4, 1024})
        bench("chase", {kib}, {MIB}, LAUNCH { global_chase<<<1, 32>>>((int*)a, b, 8192, kib * 256 - 1); });

    for (int kib : {64, 192, 256, 384, 1024})
        bench("window-l1", {kib}, {MIB}, LAUNCH { block_window<<<SMS, 1024>>>(a, b, kib * 256, 12288 / kib, 0); });
    bench("window-one-sm", {}, {MIB}, LAUNCH { block_window<<<1, 1024>>>(a, b, MIB, 3, 0); });
    for (int mib : {8, 16, 24, 32, 40, 48, 64, 128})
        bench("window-l2", {mib}, {mib * MIB / 4},
              LAUNCH { grid_window<<<dim3(mib * 64, 1024 / mib), 256>>>((float4*)a, b, 1); });
    for (int stride : {1, 8, 16, 32})
        bench("window-sectors", {stride}, {4 * MIB},
              LAUNCH { grid_window<<<dim3(4096 / stride, 64), 256>>>(a, b, stride); });

    for (int blocks : {1, SMS * 8}) {
        for (int step : {0, 256})
            bench("cell", {blocks, step}, {MIB, MIB}, LAUNCH { cell_sum<<<blocks, 256>>>(a, b, 1024, step); });
        bench("two-cells", {blocks}, {1024, MIB, MIB}, LAUNCH { two_cells<<<blocks, 256>>>(a, b, c, 512); });
    }

    for (int rows : {1, 8})
        bench("cell-rows", {rows}, {1024, MIB}, LAUNCH { shared_cell_sum<<<SMS, dim3(32, rows)>>>(a, b, 1024); });

    for (int count : {1, 32, 1024, 262144}) {
        bench("atomic-float", {count}, {MIB}, LAUNCH { global_atomics<<<2048, 256>>>(a, count, 1, 32); });
        bench("atomic-int", {count}, {MIB}, LAUNCH { global_atomics<<<2048, 256>>>((int*)a, count, 1, 32); });
    }
    bench("atomic-one-lane", {}, {1}, LAUNCH { global_atomics<<<8192, 256>>>(a, 1, 1, 1); });
    for (int count : {32, 32768})
        bench("atomic-scattered", {count}, {MIB}, LAUNCH { global_atomics<<<8192, 256>>>(a, count, 32, 32); });
    bench("atomic-dense", {}, {MIB}, LAUNCH { global_atomics<<<65536, 256>>>(a, MIB, 1, 32); });
    for (int count : {1, 256}) {
        bench("shared-atomic-int", {count}, {}, LAUNCH { shared_atomics<int><<<SMS * 8, 256>>>(a, count, 128); });
        bench("shared-atomic-float", {count}, {}, LAUNCH { shared_atomics<float><<<SMS * 8, 256>>>(a, count, 16); });
    }
}

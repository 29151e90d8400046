// Each kernel takes two buffers of 512 words, `a` counting up and `b` zero, and runs as 4 blocks of 64 threads.
// Its name starts with the fault that it must get.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cuda/atomic>

namespace cg = cooperative_groups;

#define KERNEL(name) extern "C" __global__ void name(int* a, int* b)
#define T threadIdx.x
#define B blockIdx.x
#define I (B * blockDim.x + T)

using Volatile = volatile int;

// Within a warp.

template <class Step> __device__ void swap_with_neighbour(int* a, int* b, Step step) {
    __shared__ int tile[64];
    tile[T] = a[I] + 1;
    int extra = step();
    b[I] = tile[T ^ 1] + extra;
}

KERNEL(race_shuffle_as_barrier) { swap_with_neighbour(a, b, [] { return __shfl_xor_sync(~0u, T, 1); }); }
KERNEL(race_vote_as_barrier) { swap_with_neighbour(a, b, [] { return __any_sync(~0u, T > 3); }); }
KERNEL(race_match_as_barrier) { swap_with_neighbour(a, b, [] { return __match_any_sync(~0u, T / 4); }); }
KERNEL(race_redux_as_barrier) { swap_with_neighbour(a, b, [] { return __reduce_add_sync(~0u, T); }); }
KERNEL(race_fence_as_barrier) { swap_with_neighbour(a, b, [] { return __threadfence_block(), 0; }); }
KERNEL(clean_syncwarp) { swap_with_neighbour(a, b, [] { return __syncwarp(), 0; }); }

KERNEL(barrier_shuffle_outside_its_mask) { b[I] = __shfl_xor_sync(0xffff, a[I], 1) * (T % 32 < 16); }
KERNEL(barrier_vote_outside_its_mask) { b[I] = __ballot_sync(~1u, a[I] > 9); }
KERNEL(barrier_syncwarp_outside_its_mask) { __syncwarp(0xffff); }
KERNEL(clean_mask_for_each_half) { b[I] = __shfl_xor_sync(0xffffu << (T & 16), a[I], 1); }

// Scopes.

KERNEL(race_block_atomics_of_all_blocks) { atomicAdd_block(b + T % 4, 1); }
KERNEL(race_block_atomic_of_one_block) { B == 1 ? atomicAdd_block(b, 1) : atomicAdd(b, 1); }
KERNEL(race_block_atomic_ref) { cuda::atomic_ref<int, cuda::thread_scope_block>(*b).fetch_add(1); }

KERNEL(race_block_ticket_after_a_fence) {
    __threadfence();
    a[I] = atomicAdd_block(b, 1);
}

KERNEL(clean_block_atomics_within_a_block) {
    __shared__ int count;
    if (T == 0) count = 0;
    __syncthreads();
    atomicAdd_block(&count, 1);
    atomicAdd_block(b + 1 + B, 1);
    __syncthreads();
    if (T == 0) atomicAdd_system(b, count + b[1 + B]);
}

// The last block to take a ticket sums what all have left.

enum Step { NOTHING, FENCE, BLOCK_FENCE, BARRIER };

template <Step step> __device__ void perform() {
    if (step == FENCE) __threadfence();
    if (step == BLOCK_FENCE) __threadfence_block();
    if (step == BARRIER) __syncthreads();
}

// All threads take the first two steps, and the one that takes the ticket the other two.
template <class Data, Step first, Step second, Step before, Step after = NOTHING>
__device__ void last_block(int* a, int* b) {
    __shared__ bool is_last;
    Data* parts = b + 64;
    parts[I] = a[I] + 1;
    perform<first>();
    perform<second>();
    if (T == 0) {
        perform<before>();
        is_last = atomicAdd(b, 1) == gridDim.x - 1;
        perform<after>();
    }
    __syncthreads();
    if (!is_last) return;
    int sum = 0;
    for (int block = 0; block < gridDim.x; block++) sum += parts[64 * block + T];
    if (sum > 0) a[I] = sum;
    if (T == 0) b[0] = 0;
}

#define LAST_BLOCK(name, ...)                                  \
    KERNEL(name##_plain) { last_block<int, __VA_ARGS__>(a, b); } \
    KERNEL(name##_volatile) { last_block<Volatile, __VA_ARGS__>(a, b); }

LAST_BLOCK(clean_fence_then_barrier, FENCE, BARRIER, NOTHING)
LAST_BLOCK(clean_barrier_then_fence, BARRIER, NOTHING, FENCE)
LAST_BLOCK(race_no_fence, BARRIER, NOTHING, NOTHING)
LAST_BLOCK(race_block_fence, BLOCK_FENCE, BARRIER, BLOCK_FENCE)
LAST_BLOCK(race_fence_after_the_ticket, BARRIER, NOTHING, NOTHING, FENCE)
LAST_BLOCK(race_one_fence_and_no_barrier, NOTHING, NOTHING, FENCE)
LAST_BLOCK(race_all_fences_and_no_barrier, FENCE, NOTHING, NOTHING)

template <class Data, Step first, Step second> __device__ void atomic_total(int* a, int* b) {
    atomicAdd(b + 1, a[I]);
    perform<first>();
    perform<second>();
    int is_last = T == 0 && atomicAdd(b, 1) == gridDim.x - 1;
    if (__syncthreads_or(is_last)) b[64 + T] = static_cast<Data*>(b)[1];
}

KERNEL(clean_atomic_total) { atomic_total<int, FENCE, BARRIER>(a, b); }
KERNEL(clean_atomic_total_volatile) { atomic_total<Volatile, FENCE, BARRIER>(a, b); }
KERNEL(race_atomic_total_with_no_fence) { atomic_total<Volatile, NOTHING, BARRIER>(a, b); }
KERNEL(race_atomic_total_with_no_barrier) { atomic_total<int, FENCE, NOTHING>(a, b); }

KERNEL(race_fence_before_the_data) {
    if (T != 0) return;
    __threadfence();
    b[1 + B] = a[I] + 1;
    if (atomicAdd(b, 1) == gridDim.x - 1) b[9] = b[1] + b[2] + b[3] + b[4];
}

// Flags.

template <class Data, Step reader> __device__ void pass_on(int* a, int* b, int source) {
    Volatile* flags = b;
    Data* data = b + 64;
    data[I] = a[I] + 1;
    __syncthreads();
    if (T == 0) {
        __threadfence();
        flags[B] = 1;
        while (B >= 2 && flags[source] == 0) {}
    }
    perform<reader>();
    if (B >= 2) a[I] = data[I - 128];
}

KERNEL(clean_flag) { pass_on<int, BARRIER>(a, b, B - 2); }
KERNEL(clean_flag_volatile) { pass_on<Volatile, BARRIER>(a, b, B - 2); }
KERNEL(race_wrong_flag) { pass_on<int, BARRIER>(a, b, 3 - B); }
KERNEL(race_wrong_flag_volatile) { pass_on<Volatile, BARRIER>(a, b, 3 - B); }
KERNEL(race_readers_that_do_not_wait) { pass_on<int, NOTHING>(a, b, B - 2); }

template <cuda::memory_order order> __device__ void chain(int* a, int* b) {
    using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
    if (T != 0) return;
    if (B == 0) b[9] = a[5];
    while (B > 0 && Flag(b[B - 1]).load(cuda::memory_order_acquire) == 0) {}
    if (B == 3) a[0] = b[9];
    Flag(b[B]).store(1, order);
}

KERNEL(clean_chain_of_releases) { chain<cuda::memory_order_release>(a, b); }
KERNEL(race_chain_of_relaxed_stores) { chain<cuda::memory_order_relaxed>(a, b); }

template <class Data, Step step> __device__ void locked_sum(int* a, int* b) {
    if (T % 8 != 0) return;
    while (atomicCAS(b, 0, 1) != 0) {}
    __threadfence();
    static_cast<Data*>(b)[1] += a[I] + 1;
    perform<step>();
    atomicExch(b, 0);
}

KERNEL(clean_lock) { locked_sum<int, FENCE>(a, b); }
KERNEL(clean_lock_volatile) { locked_sum<Volatile, FENCE>(a, b); }
KERNEL(race_unlock_with_no_fence) { locked_sum<int, NOTHING>(a, b); }
KERNEL(race_unlock_with_a_block_fence) { locked_sum<Volatile, BLOCK_FENCE>(a, b); }

template <int flag> __device__ void between_warps(int* a, int* b) {
    __shared__ int tile[32];
    __shared__ Volatile flags[2];
    if (T < 2) flags[T] = T;
    __syncthreads();
    if (T < 32) {
        tile[T] = a[I] + 1;
        __syncwarp();
        if (T == 0) __threadfence_block(), flags[0] = 1;
    } else {
        while (flags[flag] == 0) {}
        b[I] = tile[T - 32];
    }
}

KERNEL(clean_flag_between_warps) { between_warps<0>(a, b); }
KERNEL(race_wrong_flag_between_warps) { between_warps<1>(a, b); }

KERNEL(clean_grid_barrier) {
    for (int round = 1; round <= 3; round++) {
        int *from = round % 2 ? a : b + 256, *to = round % 2 ? b + 256 : a;
        to[I] = from[(I + 70) % 256] + from[3];
        __syncthreads();
        if (T == 0) {
            __threadfence();
            atomicAdd(b, 1);
            while (*static_cast<Volatile*>(b) < round * gridDim.x) {}
        }
        __syncthreads();
    }
}

KERNEL(clean_look_back_in_one_word) {
    if (T != 0) return;
    Volatile* states = b + 1;
    int tile = atomicAdd(b, 1), own = a[tile] + 1, before = 0;
    states[tile] = own << 2 | 1;
    for (int other = tile - 1; other >= 0; other--) {
        int state = states[other];
        while (state == 0) state = states[other];
        before += state >> 2;
        if (state & 2) break;
    }
    states[tile] = (before + own) << 2 | 2;
    b[64 + tile] = before;
}

template <Step step> __device__ void look_back(int* a, int* b) {
    Volatile *flags = b, *sums = b + 8;
    if (T == 0) {
        sums[B] = a[I] + 1;
        perform<step>();
        flags[B] = 1;
    }
    if (T >= 32) return;
    while (__any_sync(~0u, T < B && flags[T] == 0)) {}
    b[64 + I] = __reduce_add_sync(~0u, T < B ? sums[T] : 0);
}

KERNEL(clean_look_back) { look_back<FENCE>(a, b); }
KERNEL(race_look_back_with_no_fence) { look_back<NOTHING>(a, b); }

// Races that do no harm.

KERNEL(clean_search_that_stops_early) {
    __shared__ int is_over;
    Volatile* found = b + 1;
    int start = atomicAdd(b, 1);
    if (T == 0) is_over = *found;
    __syncthreads();
    if (!is_over && a[start] % 50 == 7) *found = 1;
}

KERNEL(clean_relaxation) {
    Volatile *distances = a, *changed = b;
    int through = distances[I / 3] + 1;
    if (through < distances[I]) distances[I] = through, *changed = 1;
}

// Libraries.

KERNEL(clean_groups) {
    cg::thread_block block = cg::this_thread_block();
    auto wide = cg::tiled_partition<64>(block);
    int value = cg::reduce(wide, a[I], cg::plus<int>());
    value += cg::inclusive_scan(wide, value);
    value += wide.shfl(value, 40) + wide.any(value > 9);
    value += cg::reduce(cg::tiled_partition<4>(block), float(value), cg::plus<float>());
    if (T % 3 == 0) value += cg::exclusive_scan(cg::coalesced_threads(), value);
    b[I] = value;
}

KERNEL(clean_cub_blocks) {
    using Load = cub::BlockLoad<int, 64, 2, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Store = cub::BlockStore<int, 64, 2, cub::BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED>;
    using Reduce = cub::BlockReduce<int, 64, cub::BLOCK_REDUCE_RAKING>;
    using Scan = cub::BlockScan<int, 64, cub::BLOCK_SCAN_RAKING_MEMOIZE>;
    using WarpScans = cub::BlockScan<int, 64, cub::BLOCK_SCAN_WARP_SCANS>;
    using Rank = cub::BlockRadixRankMatch<64, 4, false>;
    __shared__ Load::TempStorage loading;
    __shared__ Store::TempStorage storing;
    __shared__ Reduce::TempStorage reducing;
    __shared__ Scan::TempStorage scanning;
    __shared__ WarpScans::TempStorage warp_scanning;
    __shared__ Rank::TempStorage ranking;
    int items[2], ranks[2];
    Load(loading).Load(a + 128 * B, items);
    int total = Reduce(reducing).Sum(items);
    Scan(scanning).InclusiveSum(items, items);
    WarpScans(warp_scanning).ExclusiveSum(items, items);
    unsigned keys[2] = {unsigned(items[0]), unsigned(items[1])};
    Rank(ranking).RankKeys(keys, ranks, cub::BFEDigitExtractor<unsigned>(0, 4));
    if (T == 0) ranks[0] += total;
    Store(storing).Store(b + 128 * B, ranks);
}

KERNEL(clean_cub_warps) {
    using Sort = cub::WarpMergeSort<int, 2, 16>;
    using Scan = cub::WarpScan<int, 24>;
    using Reduce = cub::WarpReduce<int, 24>;
    __shared__ Sort::TempStorage sorting[4];
    __shared__ Scan::TempStorage scanning[2];
    __shared__ Reduce::TempStorage reducing[2];
    int keys[2] = {a[I] % 7, a[I] % 5};
    Sort(sorting[T / 16]).Sort(keys, [](int x, int y) { return x < y; });
    if (T % 32 >= 24) return;
    Scan(scanning[T / 32]).InclusiveSum(keys[0], keys[0]);
    int total = Reduce(reducing[T / 32]).Sum(keys[1]);
    b[I] = keys[0] + (T % 32 == 0 ? total : 0);
}

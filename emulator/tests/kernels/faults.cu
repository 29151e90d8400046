// Each kernel takes two buffers of 512 words and runs as 4 blocks of 64 threads. The comment on a line
// names the fault that the line must get. No other line may get one.
#include <cuda_pipeline.h>

#include <cassert>

#define KERNEL(name) extern "C" __global__ void name(int* a, int* b)
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(past_the_end) {
    b[I] = a[2 * I + 2];  // OutOfBounds
}

KERNEL(before_the_start) {
    b[int(I) - 1] = 0;  // OutOfBounds
}

KERNEL(into_the_next_shared_array) {
    __shared__ int first[64], second[64];
    first[T] = second[T] = a[I];
    __syncthreads();
    b[I] = first[T + 1] + second[63 - T];  // OutOfBounds
}

KERNEL(past_dynamic_shared_memory) {
    extern __shared__ int none[];
    none[T] = a[I];  // OutOfBounds
}

KERNEL(past_a_local_array) {
    int table[4] = {a[0], a[1], a[2], a[3]};
    b[I] = table[T % 5];  // OutOfBounds
}

KERNEL(misaligned_vector) {
    b[I] = reinterpret_cast<volatile long long*>(a + 1)[0];  // Misaligned
}

KERNEL(misaligned_vector_atomic) {
    atomicAdd(reinterpret_cast<float2*>(b + T), make_float2(1, 2));  // Misaligned
}

KERNEL(failed_assertion) {
    assert(I != 70);  // Launch
}

KERNEL(endless_loop) {
    while (reinterpret_cast<volatile int*>(a)[0] >= 0) {}  // Timeout
}

KERNEL(different_barriers) {
    if (T < 32) {
        b[I] = 1;
        __syncthreads();  // Barrier
        b[I] += a[0];
    } else {
        a[I] = 2;
        __syncthreads();
    }
}

KERNEL(barrier_after_others_exit) {
    __shared__ int tile[64];
    if (T >= 40) return;
    tile[T] = a[I];
    __syncthreads();
    b[I] = tile[39 - T];
}

KERNEL(barrier_that_some_threads_skip) {
    if (T < 16) __syncthreads();  // Barrier
    b[I] = a[I];
}

KERNEL(barrier_inside_the_condition_of_a_tree) {
    __shared__ int tile[64];
    tile[T] = a[I];
    __syncthreads();
#pragma unroll 1
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (T < half) {
            tile[T] += tile[T + half];
            __syncthreads();  // Barrier
        }
    }
    if (T == 0) b[I] = tile[0];
}

KERNEL(barrier_in_a_loop_that_some_threads_leave_early) {
    int sum = 0;
#pragma unroll 1
    for (int i = T; i < a[100]; i += 64) {
        sum += a[i];
        __syncthreads();  // Barrier
    }
    atomicAdd(b, sum);
}

KERNEL(early_return_that_stores_first) {
    __shared__ int tile[64];
    if (T >= 40) {
        b[I] = 0;
        return;
    }
    tile[T] = a[I];
    __syncthreads();
    b[I] = tile[39 - T];
}

KERNEL(returns_from_a_loop_with_a_uniform_condition) {
#pragma unroll 1
    for (int i = 0; i < a[9]; i++) {
        if (a[i] % 2) __syncthreads();
        for (int j = 0; j < a[T % 5]; j++) b[I] += a[j];
        if (T < 8 * i) return;
    }
    atomicAdd(b + 300, 1);
}

KERNEL(sum_that_meets_a_neighbour_late) {
#pragma unroll 1
    for (int i = 0; i < a[9]; i++) b[I] += a[i];
    b[I + 256] = b[I ^ 1];  // Race
}

KERNEL(repeated_stores_that_differ_late) {
#pragma unroll 1
    for (int i = 0; i < a[9]; i++) b[I / 2] = i < a[7] ? a[0] : T;  // Race
}

KERNEL(shuffle_that_waits_for_lanes_at_a_barrier) {
    if (T < 16) b[I] = __shfl_xor_sync(~0u, a[I], 1);  // Barrier
    __syncthreads();
    a[I] = 0;
}

KERNEL(read_without_a_barrier) {
    __shared__ int tile[64];
    tile[T] = a[I];
    b[I] = tile[T % 32];  // Race
}

KERNEL(overwrite_without_a_barrier) {
    __shared__ int tile[64];
    tile[T] = a[I];
    __syncthreads();
    b[I] = tile[T % 32 + 32];
    if (T >= 32) tile[T] = -1;  // Race
    __syncthreads();
    a[I] = tile[63 - T];
}

KERNEL(lanes_without_syncwarp) {
    __shared__ volatile int tile[64];
    tile[T] = a[I];
    b[I] = tile[T ^ 1];  // Race
}

KERNEL(lanes_with_syncwarp) {
    __shared__ int tile[64];
    tile[T] = a[I];
    __syncwarp();
    b[I] = tile[T ^ 1];
}

KERNEL(syncwarp_in_place_of_a_barrier) {
    __shared__ int tile[64];
    tile[T] = a[I];
    __syncwarp();
    b[I] = tile[T % 32];  // Race
}

KERNEL(everyone_stores_one_value) {
    __shared__ volatile int flag;
    flag = a[3];
    b[I] = flag;
    b[300] = 1;
}

KERNEL(neighbouring_bytes) {
    __shared__ char bytes[64];
    bytes[T] = a[I];
    __syncthreads();
    reinterpret_cast<char*>(b)[T * 4 + blockIdx.x] = bytes[63 - T];
}

KERNEL(blocks_write_one_row_of_halves) {
    reinterpret_cast<short*>(b)[T] = I + 1;  // Race
}

KERNEL(bytes_shifted_in_place) {
    char* bytes = reinterpret_cast<char*>(b) + 128 * blockIdx.x;
    char next = bytes[T + 1];
    bytes[T] = next + T + 1;  // Race
}

KERNEL(words_and_then_their_own_bytes) {
    b[I] = a[I];
    reinterpret_cast<volatile short*>(b + I)[1] = 7;
    reinterpret_cast<volatile char*>(b + I)[T % 4] = 9;
    __syncthreads();
    a[I] = b[I ^ 32];
}

KERNEL(blocks_write_one_cell) {
    if (T == 0) b[0] = blockIdx.x + 1;  // Race
}

KERNEL(sum_without_atomics) {
    int before = b[T];  // Race
    b[T] = before + a[I] + 1;  // Race
}

KERNEL(shift_in_place) {
    int next = a[I + 1];
    __syncthreads();
    a[I] = next;  // Race
}

KERNEL(overwrite_what_another_block_read) {
    if (blockIdx.x == 0) b[I] = a[I % 64];
    if (blockIdx.x == 1) a[T] += 1;  // Race
}

KERNEL(global_exchange_within_a_block) {
    a[I] = -a[I];
    __syncthreads();
    b[I] = a[I ^ 63];
}

KERNEL(one_block_clears_what_all_add_to) {
    if (I == 0) b[0] = 0;
    __syncthreads();
    atomicAdd(b, a[I]);  // Race
}

KERNEL(compare_and_swap_loop) {
    int seen = b[0], expected;
    do {
        expected = seen;
        seen = atomicCAS(b, expected, expected + a[I]);
    } while (seen != expected);
    if (a[I] > b[1]) atomicMax(b + 1, a[I]);
}

template <bool fenced> __device__ bool is_last_block(int* a, int* b) {
    __shared__ bool is_last;
    if (T == 0) {
        b[1 + blockIdx.x] = a[I] + 1;
        if (fenced) __threadfence();
        is_last = atomicAdd(b, 1) == gridDim.x - 1;
    }
    __syncthreads();
    return is_last && T == 0;
}

KERNEL(last_block_with_a_fence) {
    if (is_last_block<true>(a, b)) b[0] = b[1] + b[2] + b[3] + b[4];
}

KERNEL(last_block_without_a_fence) {
    if (is_last_block<false>(a, b)) b[9] = b[1] + b[2] + b[3] + b[4];  // Race
}

KERNEL(blocks_wait_for_later_ones) {
    if (T != 0) return;
    volatile int* done = b;
    if (blockIdx.x < 3) while (!done[blockIdx.x + 1]) {}
    __threadfence();
    a[0] += 1;
    __threadfence();
    done[blockIdx.x] = 1;
}

KERNEL(half_filled_tile) {
    __shared__ float tile[64];
    if (T < 48) tile[T] = a[I];
    __syncthreads();
    b[I] = fmaxf(tile[T], tile[63 - T]);  // Uninitialized
}

KERNEL(unwritten_cells_that_nobody_uses) {
    __shared__ volatile int tile[64];
    if (T < 48) tile[T] = a[I];
    __syncthreads();
    int value = tile[T];
    b[I] = T < 48 ? value : 0;
    if (T < 40) a[I] = value * 3;
}

KERNEL(histogram_that_is_not_cleared) {
    __shared__ int bins[8];
    atomicAdd(&bins[a[I] % 8], 1);  // Uninitialized
    __syncthreads();
    if (T < 8) atomicAdd(b + T, bins[T]);
}

KERNEL(half_filled_local_array) {
    int table[16];
    for (int i = 0; i < a[9]; i++) table[i] = a[i];
    b[I] = table[T % 16];  // Uninitialized
}

KERNEL(shuffle_from_lanes_that_exited) {
    if (T >= 20) return;
    b[I] = __shfl_down_sync(~0u, a[I], 8);  // Uninitialized
}

KERNEL(copy_that_is_not_waited_for) {
    __shared__ int tile[64];
    __pipeline_memcpy_async(tile + T, a + I, 4);
    __pipeline_commit();
    __syncthreads();
    b[I] = tile[T];  // Uninitialized
}

KERNEL(copy_that_is_waited_for_after_the_barrier) {
    __shared__ int tile[64];
    __pipeline_memcpy_async(tile + T, a + I, 4);
    __pipeline_commit();
    __syncthreads();
    __pipeline_wait_prior(0);
    b[I] = tile[T % 32];  // Race
}

#include <initializer_list>

#include "harness.cuh"

constexpr u32 ALL = 0xffffffff;

KERNEL(warp_shuffles) {
    for (int width = 2; width <= 32; width *= 2) {
        t.put(__shfl_sync(ALL, t.a, t.b, width));
        t.put(__shfl_up_sync(ALL, t.a, t.b % 32, width));
        t.put(__shfl_down_sync(ALL, t.a, t.b % 32, width));
        t.put(__shfl_xor_sync(ALL, t.a, t.b % 32, width));
        t.put(__shfl_down_sync(ALL, t.X, 1, width));
    }
#define IN_RANGE(mode) TEST("{ .reg .b32 s; shfl.sync." mode ".b32 s|p, %1, %1, %2, -1; }", "r"(t.b), "r"(t.c & 0x1f1f))
    IN_RANGE("up") IN_RANGE("down") IN_RANGE("bfly") IN_RANGE("idx")
}

KERNEL(warp_votes) {
    u32 half = threadIdx.x & 16 ? 0xffff0000 : 0xffff;
    for (u32 mask : {ALL, half}) {
        t.put(__ballot_sync(mask, t.a & 1));
        t.put(__all_sync(mask, t.a % 29)), t.put(__any_sync(mask, t.a % 29 == 1)), t.put(__uni_sync(mask, t.a % 29));
        t.put(__match_any_sync(mask, t.a % 5)), t.put(__match_any_sync(mask, t.A & 0x100000001));
        int agree;
        t.put(__match_all_sync(mask, t.a % 29 == 1, &agree) != 0), t.put(agree);
        t.put(__reduce_add_sync(mask, t.a)), t.put(__reduce_min_sync(mask, int(t.a)));
        t.put(__reduce_max_sync(mask, t.a)), t.put(__reduce_xor_sync(mask, t.a));
    }
#define SPECIAL(name) PTX("mov.u32 %0, %%" name ";", r, "n"(0))
    SPECIAL("laneid") SPECIAL("lanemask_lt") SPECIAL("lanemask_le") SPECIAL("lanemask_eq")
    SPECIAL("lanemask_ge") SPECIAL("lanemask_gt")
}

KERNEL(warp_collectives_under_divergence) {
    u32 odd = __ballot_sync(ALL, t.a & 1);
    if (t.a & 1) t.put(__shfl_sync(odd, t.b, __ffs(odd) - 1));
    else t.put(__ballot_sync(~odd, t.b & 2));
    // The two branches meet in one exchange.
    __shared__ u32 words[128];
    if (threadIdx.x & 1) {
        words[threadIdx.x] = t.c;
        __syncwarp();
        t.put(words[threadIdx.x - 1]);
    } else {
        words[threadIdx.x] = t.d * 3;
        __syncwarp();
        t.put(words[threadIdx.x + 1] + 1);
    }
}

KERNEL(warp_barriers) {
    t.put(__syncthreads_count(t.a & 1)), t.put(__syncthreads_and(t.a % 127)), t.put(__syncthreads_or(t.a % 127 == 1));
    // Two warps produce for the other two, through a named barrier.
    __shared__ u32 words[64];
    if (threadIdx.x < 64) {
        words[threadIdx.x] = t.b;
        asm volatile("bar.arrive 1, 128;" ::: "memory");
    } else {
        asm volatile("bar.sync 1, 128;" ::: "memory");
        t.put(words[127 - threadIdx.x]);
    }
}

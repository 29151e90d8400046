#include "harness.cuh"

KERNEL(control_divergent_loops) {
    u32 sum = 0;
    for (u32 i = 0; i < t.a % 19; i++) {
        if ((t.b >> i) & 1) continue;
        for (u32 j = 0; j < t.c % 7; j++) {
            sum = sum * 31 + j;
            if (sum % 11 == 0) break;
            if (sum % 53 == 0) goto done;
        }
    }
done:
    t.put(sum);
    switch (t.d % 9) {
        case 0: t.put(t.a); break;
        case 1: t.put(t.b);
        case 2: t.put(t.c); break;
        case 3: return;
        case 5: t.put(t.A); break;
        case 6: t.put(t.B ^ t.C); break;
        default: t.put(7);
    }
    t.put(1);
}

struct Mixed {
    char tag;
    short count;
    double value;
    u32 words[3];
};

__device__ __noinline__ Mixed advance(Mixed mixed, signed char step) {
    return {char(mixed.tag + step), short(mixed.count * step), -mixed.value, {mixed.words[2], mixed.words[0], 9}};
}

__device__ __noinline__ u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

// Each level reads its caller's local array.
__device__ __noinline__ u32 descend(const u32* above, u32 depth) {
    u32 own[2] = {above[depth % 2] + depth, above[0] * 3};
    return depth == 0 ? own[0] : descend(own, depth - 1) ^ own[depth % 2];
}

__device__ u32 twice(u32 value) { return 2 * value; }
__device__ u32 square(u32 value) { return value * value; }
__device__ u32 (*functions[])(u32) = {twice, square};

KERNEL(control_calls) {
    Mixed mixed = advance({char(t.a), short(t.b), t.Z, {t.a, t.b, t.c}}, t.d);
    t.put(int(mixed.tag)), t.put(int(mixed.count)), t.put(mixed.value), t.put(mixed.words[0]), t.put(mixed.words[1]);
    t.put(fibonacci(t.a % 7));
    u32 top[2] = {t.b, t.c};
    t.put(descend(top, t.d % 5));
    t.put(functions[t.b % 2](t.c));
}

// Lanes of one warp contend for a lock, which needs independent thread scheduling.
KERNEL(control_spin_lock) {
    __shared__ u32 lock, total;
    if (threadIdx.x == 0) lock = 0, total = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1) != 0) {}
    __threadfence_block();
    *static_cast<volatile u32*>(&total) = *static_cast<volatile u32*>(&total) + t.a;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    t.put(total);
}

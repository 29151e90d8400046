// Launches the emulator's conformance kernels on inputs that mix random bits with edge values.
#pragma once
#include <initializer_list>

using Word = unsigned long long;

inline void launch_each(std::initializer_list<void (*)(const Word*, Word*)> kernels) {
    const int blocks = 8, threads = 128, halves = 8 * blocks * threads;
    const unsigned edges[] = {0, 0, 1, 31, 32, 0xffffffff, 0x80000000, 0x7fffffff, 0x7f800000, 0xff800000,
                              0x7fc00000, 0x3f800000, 0x3f000000, 0x00800000, 0x7ff00000, 0x3ff00000};
    unsigned* in;
    cudaMallocManaged(&in, halves * sizeof(unsigned));
    Word state = 1;
    for (int i = 0; i < halves; i++) {
        state = state * 6364136223846793005ull + 1442695040888963407ull;
        unsigned bits = state >> 32, choice = (state >> 24) % 64;
        unsigned near_one = (bits & 0x87ffffff) + 0x3c000000;
        in[i] = choice < 16 ? edges[choice] : choice < 32 ? near_one : bits;
    }
    for (auto kernel : kernels) {
        Word* out;
        cudaMalloc(&out, 64 * blocks * threads * sizeof(Word));
        cudaMemset(out, 0, 64 * blocks * threads * sizeof(Word));
        kernel<<<blocks, threads>>>((const Word*)in, out);
    }
}

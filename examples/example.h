// What the examples' host code shares: arrays that both sides can reach, and a self-check.
#pragma once
#include <cmath>
#include <cstdio>
#include <cstdlib>

inline int size_argument(int argc, char** argv, int position, int fallback) {
    return position < argc ? std::atoi(argv[position]) : fallback;
}

// Filled with values between -1 and 1.
inline float* random_array(size_t count) {
    static unsigned state = 1;
    float* array;
    if (cudaMallocManaged(&array, count * sizeof(float)) != cudaSuccess) {
        std::fprintf(stderr, "cannot allocate %zu floats\n", count);
        std::exit(2);
    }
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525u + 1013904223u;
        array[i] = (state >> 8) / 8388608.0f - 1.0f;
    }
    return array;
}

// Compares `found[i]` with `expected(i)`, and gives the program's exit status.
template <typename Expected>
int self_check(const float* found, size_t count, double tolerance, Expected expected) {
    if (cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess) {
        std::printf("the launch failed\n");
        return 1;
    }
    size_t mismatches = 0;
    for (size_t i = 0; i < count; i++) {
        mismatches += !(std::fabs(found[i] - expected(i)) <= tolerance);
    }
    std::printf("%zu mismatches in %zu results\n", mismatches, count);
    return mismatches > 0;
}

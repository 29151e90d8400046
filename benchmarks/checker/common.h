// Host helpers shared by the programs of this set.
#pragma once
#include <cuda_runtime.h>
#include <algorithm>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CUDA_CHECK(call)                                                        \
  do {                                                                          \
    cudaError_t status = (call);                                                \
    if (status != cudaSuccess) {                                                \
      fprintf(stderr, "%s:%d: CUDA error %d\n", __FILE__, __LINE__, (int)status); \
      exit(1);                                                                  \
    }                                                                           \
  } while (0)

inline int ceil_div(int a, int b) {
  return (a + b - 1) / b;
}

inline int arg_int(int argc, char **argv, int i, int fallback) {
  return i < argc ? atoi(argv[i]) : fallback;
}

inline float arg_float(int argc, char **argv, int i, float fallback) {
  return i < argc ? (float)atof(argv[i]) : fallback;
}

inline uint32_t next_random() {
  static uint64_t state = 0x853c49e6748fea9bULL;
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return (uint32_t)(state >> 32);
}

inline float uniform(float lo, float hi) {
  return lo + (hi - lo) * ((next_random() >> 8) / 16777216.0f);
}

template <typename T = float>
std::vector<T> random_floats(size_t n, float lo, float hi) {
  std::vector<T> v(n);
  for (size_t i = 0; i < n; i++)
    v[i] = (T)uniform(lo, hi);
  return v;
}

// From lo up to, but not including, hi.
template <typename T = int>
std::vector<T> random_ints(size_t n, int lo, int hi) {
  std::vector<T> v(n);
  for (size_t i = 0; i < n; i++)
    v[i] = (T)(lo + (int)(next_random() % (uint32_t)(hi - lo)));
  return v;
}

// Offsets of n rows, each of lo to hi - 1 entries.
inline std::vector<int> random_offsets(int n, int lo, int hi) {
  std::vector<int> v(n + 1, 0);
  for (int i = 0; i < n; i++)
    v[i + 1] = v[i] + lo + (int)(next_random() % (uint32_t)(hi - lo));
  return v;
}

template <typename T>
T *to_device(const std::vector<T> &v) {
  T *p = nullptr;
  CUDA_CHECK(cudaMalloc(&p, v.size() * sizeof(T)));
  CUDA_CHECK(cudaMemcpy(p, v.data(), v.size() * sizeof(T), cudaMemcpyHostToDevice));
  return p;
}

template <typename T>
T *to_managed(const std::vector<T> &v) {
  T *p = nullptr;
  CUDA_CHECK(cudaMallocManaged(&p, v.size() * sizeof(T)));
  std::copy(v.begin(), v.end(), p);
  return p;
}

template <typename T>
T *device_zeros(size_t n) {
  T *p = nullptr;
  CUDA_CHECK(cudaMalloc(&p, n * sizeof(T)));
  CUDA_CHECK(cudaMemset(p, 0, n * sizeof(T)));
  return p;
}

template <typename T>
void report(const char *name, const T *p, size_t n) {
  CUDA_CHECK(cudaGetLastError());
  CUDA_CHECK(cudaDeviceSynchronize());
  std::vector<T> v(n);
  CUDA_CHECK(cudaMemcpy(v.data(), p, n * sizeof(T), cudaMemcpyDeviceToHost));
  double sum = 0;
  for (size_t i = 0; i < n; i++)
    sum += (double)(float)v[i] * (1 + i % 7);
  printf("%s: %.6g\n", name, sum);
}

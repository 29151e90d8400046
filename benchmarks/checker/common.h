// Host helpers shared by the example programs.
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

#define CUDA_CHECK(call)                                                     \
  do {                                                                       \
    cudaError_t status = (call);                                             \
    if (status != cudaSuccess) {                                             \
      fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
      exit(1);                                                               \
    }                                                                        \
  } while (0)

inline int ceil_div(int a, int b) { return (a + b - 1) / b; }

inline int arg_int(int argc, char** argv, int position, int fallback) {
  return position < argc ? atoi(argv[position]) : fallback;
}

inline float arg_float(int argc, char** argv, int position, float fallback) {
  return position < argc ? (float)atof(argv[position]) : fallback;
}

inline uint32_t next_random() {
  static uint64_t state = 0x853c49e6748fea9bull;
  state = state * 6364136223846793005ull + 1442695040888963407ull;
  return (uint32_t)(state >> 32);
}

// Uniform between lo and hi.
inline float random_float(float lo, float hi) {
  return lo + (hi - lo) * ((next_random() >> 8) / 16777216.0f);
}

// Uniform in [lo, hi).
inline int random_int(int lo, int hi) { return lo + (int)(next_random() % (uint32_t)(hi - lo)); }

inline std::vector<float> random_floats(size_t n, float lo, float hi) {
  std::vector<float> values(n);
  for (float& v : values) v = random_float(lo, hi);
  return values;
}

inline std::vector<int> random_ints(size_t n, int lo, int hi) {
  std::vector<int> values(n);
  for (int& v : values) v = random_int(lo, hi);
  return values;
}

template <typename T>
T* to_device(const std::vector<T>& host) {
  T* device = nullptr;
  CUDA_CHECK(cudaMalloc(&device, host.size() * sizeof(T)));
  CUDA_CHECK(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
  return device;
}

template <typename T>
T* device_zeros(size_t n) {
  T* device = nullptr;
  CUDA_CHECK(cudaMalloc(&device, n * sizeof(T)));
  CUDA_CHECK(cudaMemset(device, 0, n * sizeof(T)));
  return device;
}

template <typename T>
std::vector<T> to_host(const T* device, size_t n) {
  CUDA_CHECK(cudaGetLastError());
  CUDA_CHECK(cudaDeviceSynchronize());
  std::vector<T> host(n);
  CUDA_CHECK(cudaMemcpy(host.data(), device, n * sizeof(T), cudaMemcpyDeviceToHost));
  return host;
}

// Prints a sum weighted by position, and the sum of magnitudes.
template <typename T>
void print_checksum(const char* name, const T* device, size_t n) {
  std::vector<T> host = to_host(device, n);
  double weighted = 0, magnitude = 0;
  for (size_t i = 0; i < n; ++i) {
    weighted += (double)host[i] * (1.0 + (i % 61) / 61.0);
    magnitude += std::fabs((double)host[i]);
  }
  printf("checksum %s %.12g %.12g\n", name, weighted, magnitude);
}

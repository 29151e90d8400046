#include "../common.h"

#include <cuda_fp16.h>

template <typename T>
struct alignas(16) Pack {
  T at[16 / sizeof(T)];
};

template <typename T>
__global__ void scaled_add(const T* x, const T* y, T* out, int n, float alpha) {
  constexpr int kWidth = (int)(16 / sizeof(T));
  size_t first = (size_t)blockIdx.x * blockDim.x + threadIdx.x, threads = (size_t)gridDim.x * blockDim.x;
  if (n <= 0) return;
  size_t packs = ((uintptr_t)x | (uintptr_t)y | (uintptr_t)out) % 16 == 0 ? n / kWidth : 0;
  for (size_t p = first; p < packs; p += threads) {
    Pack<T> a = reinterpret_cast<const Pack<T>*>(x)[p], b = reinterpret_cast<const Pack<T>*>(y)[p];
#pragma unroll
    for (int j = 0; j < kWidth; ++j) a.at[j] = T(fmaf(alpha, (float)a.at[j], (float)b.at[j]));
    reinterpret_cast<Pack<T>*>(out)[p] = a;
  }
  for (size_t i = packs * kWidth + first; i < (size_t)n; i += threads)
    out[i] = T(fmaf(alpha, (float)x[i], (float)y[i]));
}

template <typename T>
void run(int n, float alpha, float range) {
  std::vector<T> host_x(n), host_y(n);
  for (T& value : host_x) value = T(random_float(-range, range));
  for (T& value : host_y) value = T(random_float(-1.0f, 1.0f));
  T* x = to_device(host_x);
  T* y = to_device(host_y);
  T* out = device_zeros<T>(n);
  scaled_add<T><<<std::min(ceil_div(n, 256 * (int)(16 / sizeof(T))), 1056), 256>>>(x, y, out, n, alpha);
  print_checksum("out", out, n);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000);
  int bits = arg_int(argc, argv, 2, 32);
  float alpha = arg_float(argc, argv, 3, 0.5f);
  float range = arg_float(argc, argv, 4, 1.0f);
  if (bits == 16) {
    run<__half>(n, alpha, range);
  } else {
    run<float>(n, alpha, range);
  }
  return 0;
}

#include "../common.h"

#include <cuda_fp16.h>

template <typename T>
__global__ void scaled_add(const T* x, const T* y, T* out, int n, float alpha) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = T(fmaf(alpha, (float)x[i], (float)y[i]));
}

template <typename T>
void run(int n, float alpha, float range) {
  std::vector<T> host_x(n), host_y(n);
  for (T& value : host_x) value = T(random_float(-range, range));
  for (T& value : host_y) value = T(random_float(-1.0f, 1.0f));
  T* x = to_device(host_x);
  T* y = to_device(host_y);
  T* out = device_zeros<T>(n);
  scaled_add<T><<<ceil_div(n, 256), 256>>>(x, y, out, n, alpha);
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

#include "../common.h"

// Division that rounds down. Dividing by zero gives zero.
template <typename T>
__global__ void floor_divide(const T* a, const T* b, T* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  T x = a[i], y = b[i];
  if (y == 0) {
    out[i] = 0;
    return;
  }
  T quotient = x / y;
  if (quotient * y != x && (x < 0) != (y < 0)) --quotient;
  out[i] = quotient;
}

template <typename T>
void run(int n, long long center) {
  std::vector<T> host_a(n), host_b(n);
  for (T& value : host_a) value = (T)(center + random_int(-100000, 1000000));
  for (T& value : host_b) value = (T)random_int(-100, 1000);
  T* a = to_device(host_a);
  T* b = to_device(host_b);
  T* out = device_zeros<T>(n);
  floor_divide<T><<<ceil_div(n, 256), 256>>>(a, b, out, n);
  print_checksum("out", out, n);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 10000);
  int bits = arg_int(argc, argv, 2, 32);
  long long center = argc > 3 ? atoll(argv[3]) : 0;
  if (bits == 64) {
    run<long long>(n, center);
  } else {
    run<int>(n, center);
  }
  return 0;
}

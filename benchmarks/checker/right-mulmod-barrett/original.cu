#include "../common.h"

using u64 = unsigned long long;

__global__ void mulmod(const unsigned* a, const unsigned* b, unsigned* out, unsigned m, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = (u64)a[i] * b[i] % m;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000);
  unsigned m = argc > 2 ? (unsigned)strtoul(argv[2], nullptr, 10) : 998244353u;
  int inverses = arg_int(argc, argv, 3, 0);  // b is the inverse of a, for a prime m
  std::vector<unsigned> a(n), b(n);
  for (int i = 0; i < n; ++i) {
    a[i] = next_random() % m;
    b[i] = next_random() % m;
    if (!inverses) continue;
    u64 power = 1, base = a[i];
    for (unsigned e = m - 2; e; e /= 2, base = base * base % m)
      if (e & 1) power = power * base % m;
    b[i] = (unsigned)power;
  }
  unsigned *d_a = to_device(a), *d_b = to_device(b), *out = device_zeros<unsigned>(n);
  mulmod<<<ceil_div(n, 256), 256>>>(d_a, d_b, out, m, n);
  print_checksum("out", out, n);
}

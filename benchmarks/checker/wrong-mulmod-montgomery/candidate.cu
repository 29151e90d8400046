#include "../common.h"

using u64 = unsigned long long;

// t / 2^32 modulo m.
__device__ unsigned reduce(u64 t, unsigned m, unsigned minus_inverse) {
  u64 r = (t + (u64)((unsigned)t * minus_inverse) * m) >> 32;
  return r >= m ? r - m : r;
}

__global__ void mulmod(const unsigned* a, const unsigned* b, unsigned* out, unsigned m, int n) {
  unsigned inverse = m, r2 = (0ull - m) % m;
  for (int k = 0; k < 4; ++k) inverse *= 2 - m * inverse;
  for (int i = blockIdx.x * 2048 + threadIdx.x; i < min(n, (int)(blockIdx.x + 1) * 2048); i += 256) {
    unsigned x = a[i], y = b[i];
    if (m % 2 == 1 && x < m && y < m) out[i] = reduce((u64)reduce((u64)x * y, m, -inverse) * r2, m, -inverse);
    else out[i] = (u64)x * y % m;
  }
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
  mulmod<<<ceil_div(n, 2048), 256>>>(d_a, d_b, out, m, n);
  print_checksum("out", out, n);
}

#include "../common.h"

__global__ void modmul(const unsigned* a, const unsigned* b, unsigned* c, int n, unsigned q) {
  unsigned long long inverse = ~0ull / q;
  for (int k = 0; k < 8; ++k) {
    int i = (blockIdx.x * 8 + k) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned long long p = (unsigned long long)a[i] * b[i];
    unsigned long long r = p - __umul64hi(p, inverse) * q;
    c[i] = (unsigned)(r >= q ? r - q : r);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 2048);
  unsigned q = argc > 2 ? (unsigned)strtoul(argv[2], nullptr, 10) : 998244353u;
  std::vector<unsigned> ha(n), hb(n);
  for (int i = 0; i < n; ++i) {
    ha[i] = next_random() % q;
    hb[i] = next_random() % q;
  }
  unsigned* a = to_device(ha);
  unsigned* b = to_device(hb);
  unsigned* c = device_zeros<unsigned>(n);
  modmul<<<ceil_div(n, 2048), 256>>>(a, b, c, n, q);
  print_checksum("c", c, n);
  return 0;
}

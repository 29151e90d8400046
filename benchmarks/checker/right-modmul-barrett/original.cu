#include "../common.h"

__global__ void modmul(const unsigned* a, const unsigned* b, unsigned* c, int n, unsigned q) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = (unsigned)((unsigned long long)a[i] * b[i] % q);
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
  modmul<<<ceil_div(n, 256), 256>>>(a, b, c, n, q);
  print_checksum("c", c, n);
  return 0;
}

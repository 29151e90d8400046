#include "../common.h"

__global__ void pow_mod(const unsigned* base, const unsigned* exponent, unsigned* out, int n, unsigned m) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned b = base[i] % m, r = 1 % m;
  for (unsigned e = exponent[i]; e != 0; e >>= 1) {
    if (e & 1) r = (uint64_t)r * b % m;
    b = (uint64_t)b * b % m;
  }
  out[i] = r;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 4000);
  unsigned m = argc > 2 ? (unsigned)strtoul(argv[2], nullptr, 10) : 65521u;  // may exceed INT_MAX
  std::vector<unsigned> bases(n), exponents(n);
  for (int i = 0; i < n; ++i) bases[i] = next_random() % m, exponents[i] = next_random();
  unsigned *base = to_device(bases), *exponent = to_device(exponents), *out = device_zeros<unsigned>(n);
  pow_mod<<<ceil_div(n, 128), 128>>>(base, exponent, out, n, m);
  print_checksum("out", out, n);
}

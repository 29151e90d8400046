#include "../common.h"

__device__ unsigned word_inverse(unsigned modulus) {
  unsigned inverse = modulus;
  for (int round = 0; round < 4; ++round) inverse *= 2 - modulus * inverse;
  return inverse;
}

__device__ unsigned reduce(uint64_t product, unsigned modulus, unsigned inverse) {
  unsigned high = (unsigned)(product >> 32);
  unsigned correction = __umulhi((unsigned)product * inverse, modulus);
  return high < correction ? high - correction + modulus : high - correction;
}

__global__ void power_mod(const unsigned* base, unsigned* out, int n, unsigned exponent, unsigned modulus) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned inverse = word_inverse(modulus);
  unsigned square = (unsigned)(((uint64_t)base[i] << 32) % modulus);
  unsigned result = 1 % modulus;
  for (unsigned bits = exponent; bits != 0; bits >>= 1) {
    if (bits & 1) result = reduce((uint64_t)result * square, modulus, inverse);
    square = reduce((uint64_t)square * square, modulus, inverse);
  }
  out[i] = result;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 3000);
  unsigned exponent = arg_int(argc, argv, 2, 1001);
  unsigned modulus = argc > 3 ? (unsigned)strtoul(argv[3], nullptr, 10) : 998244353u;

  std::vector<unsigned> base(n);
  for (unsigned& b : base) b = next_random();
  unsigned* d_base = to_device(base);
  unsigned* out = device_zeros<unsigned>(n);

  power_mod<<<ceil_div(n, 256), 256>>>(d_base, out, n, exponent, modulus);
  print_checksum("out", out, n);
}

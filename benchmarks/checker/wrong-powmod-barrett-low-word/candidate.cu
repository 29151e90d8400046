#include "../common.h"

__device__ unsigned multiply_mod(unsigned a, unsigned b, unsigned modulus, uint64_t reciprocal) {
  uint64_t product = (uint64_t)a * b;
  unsigned rest = (unsigned)product - (unsigned)__umul64hi(product, reciprocal) * modulus;
  return rest >= modulus ? rest - modulus : rest;
}

__global__ void power_mod(const unsigned* base, unsigned* out, int n, unsigned exponent, unsigned modulus) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  uint64_t reciprocal = UINT64_MAX / modulus;
  unsigned square = base[i] % modulus;
  unsigned result = 1 % modulus;
  for (unsigned bits = exponent; bits != 0; bits >>= 1) {
    if (bits & 1) result = multiply_mod(result, square, modulus, reciprocal);
    square = multiply_mod(square, square, modulus, reciprocal);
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

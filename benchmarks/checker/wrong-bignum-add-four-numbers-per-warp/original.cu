#include "../common.h"

constexpr int kBlock = 128;

// Adds `count` pairs of numbers, each of `limbs` words with the lowest first.
__global__ void bignum_add(const unsigned* a, const unsigned* b, unsigned* sum, unsigned* overflow, int count, int limbs) {
  const int number = blockIdx.x * kBlock + threadIdx.x;
  if (number >= count) return;
  const size_t base = (size_t)number * limbs;
  unsigned carry = 0;
  for (int i = 0; i < limbs; ++i) {
    const unsigned long long wide = (unsigned long long)a[base + i] + b[base + i] + carry;
    sum[base + i] = (unsigned)wide;
    carry = wide >> 32;
  }
  overflow[number] = carry;
}

int main(int argc, char** argv) {
  const int count = arg_int(argc, argv, 1, 200);
  const int limbs = arg_int(argc, argv, 2, 96);
  const int negated = arg_int(argc, argv, 3, 0);  // in this many low limbs, b is the two's complement of a
  const size_t n = (size_t)count * limbs;
  std::vector<unsigned> left(n), right(n);
  for (size_t i = 0; i < n; ++i) {
    const int limb = i % limbs;
    left[i] = next_random();
    right[i] = limb < negated ? ~left[i] + (limb == 0) : next_random();
  }
  unsigned* a = to_device(left);
  unsigned* b = to_device(right);
  unsigned* sum = device_zeros<unsigned>(n);
  unsigned* overflow = device_zeros<unsigned>(count);
  bignum_add<<<ceil_div(count, kBlock), kBlock>>>(a, b, sum, overflow, count, limbs);
  print_checksum("sum", (const unsigned char*)sum, 4 * n);
  print_checksum("overflow", overflow, count);
}

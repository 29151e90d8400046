#include "../common.h"

constexpr int kBlock = 128;

constexpr int kLanes = 8;

// Adds `count` pairs of numbers, each of `limbs` words with the lowest first. Eight lanes take one pair.
__global__ void bignum_add(const unsigned* a, const unsigned* b, unsigned* sum, unsigned* overflow, int count, int limbs) {
  const int number = (blockIdx.x * kBlock + threadIdx.x) / kLanes, lane = threadIdx.x % 32, part = lane % kLanes;
  const size_t base = (size_t)number * limbs;
  unsigned carry = 0;  // one bit for each of the warp's four numbers, at its first lane
  for (int first = 0; first < limbs; first += kLanes) {
    const int i = first + part, top = min(kLanes, limbs - first) - 1;
    const bool live = number < count && i < limbs;
    const unsigned x = live ? a[base + i] : 0, partial = live ? x + b[base + i] : 0;
    // One addition of the two votes ripples the carries of all four numbers.
    const unsigned generate = __ballot_sync(0xffffffffu, partial < x);
    const unsigned propagate = __ballot_sync(0xffffffffu, partial == 0xffffffffu);
    const unsigned carries = (((generate & 0x7f7f7f7fu) << 1 | carry) + propagate) ^ propagate;
    if (live) sum[base + i] = partial + (carries >> lane & 1);
    carry = (generate | (propagate & carries)) >> top & 0x01010101u;
  }
  if (number < count && part == 0) overflow[number] = carry >> lane & 1;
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
  bignum_add<<<ceil_div(count * kLanes, kBlock), kBlock>>>(a, b, sum, overflow, count, limbs);
  print_checksum("sum", (const unsigned char*)sum, 4 * n);
  print_checksum("overflow", overflow, count);
}

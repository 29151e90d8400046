#include "../common.h"

constexpr int kBlock = 128;
constexpr int kSlot = 20;  // digits of the greatest 64-bit number

using u64 = unsigned long long;

__constant__ u64 kPowers[20] = {
    1ull, 10ull, 100ull, 1000ull,
    10000ull, 100000ull, 1000000ull, 10000000ull,
    100000000ull, 1000000000ull, 10000000000ull, 100000000000ull,
    1000000000000ull, 10000000000000ull, 100000000000000ull, 1000000000000000ull,
    10000000000000000ull, 100000000000000000ull, 1000000000000000000ull, 10000000000000000000ull,
};

// 1233 / 4096 is just below log10(2), so the guess is the count or one less.
__device__ int count_digits(u64 value) {
  const int guess = (64 - __clzll(value | 1)) * 1233 >> 12;
  return guess + ((value | 1) >= kPowers[guess]);
}

// Writes each number in decimal at the start of its slot, and pads the slot with spaces.
__global__ void format_decimal(const u64* numbers, char* text, int* lengths, int n) {
  const int i = blockIdx.x * kBlock + threadIdx.x;
  if (i >= n) return;
  u64 value = numbers[i];
  char* slot = text + (size_t)i * kSlot;
  const int digits = count_digits(value);
  // Groups of nine digits need only 32-bit arithmetic.
  for (int end = digits; end > 0; end -= 9) {
    unsigned group = value % 1000000000u;
    value /= 1000000000u;
    for (int d = end - 1; d >= max(end - 9, 0); --d, group /= 10) slot[d] = '0' + group % 10;
  }
  for (int d = digits; d < kSlot; ++d) slot[d] = ' ';
  lengths[i] = digits;
}

int main(int argc, char** argv) {
  const int n = arg_int(argc, argv, 1, 5000);
  const int kind = arg_int(argc, argv, 2, 0);  // 0: any size, 1: upper limits such as 9999, 2: a shard's digit and a serial number
  std::vector<u64> values(n);
  for (int i = 0; i < n; ++i) {
    u64 power = 1;
    for (int d = random_int(1, 19); d > 0; --d) power *= 10;
    const u64 high = next_random(), any = high << 32 | next_random();
    values[i] = kind == 1 ? power - 1 : kind == 2 ? random_int(1, 10) * 1000000000000000000ull + i : any >> random_int(0, 64);
  }
  u64* numbers = to_device(values);
  char* text = device_zeros<char>((size_t)n * kSlot);
  int* lengths = device_zeros<int>(n);
  format_decimal<<<ceil_div(n, kBlock), kBlock>>>(numbers, text, lengths, n);
  print_checksum("text", text, (size_t)n * kSlot);
  print_checksum("lengths", lengths, n);
}

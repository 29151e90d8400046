#include "../common.h"

constexpr int BLOCK = 256;

struct Entry {
  float value;
  int index;
};

__device__ bool beats(Entry a, Entry b) { return a.value > b.value || (a.value == b.value && a.index < b.index); }

// Maps floats to unsigned integers of the same order. Both zeros get the same key.
__device__ unsigned ordered_bits(float v) {
  unsigned bits = v == 0.0f ? 0u : __float_as_uint(v);
  return bits & 0x80000000u ? ~bits : bits | 0x80000000u;
}

// Finds the first largest entry of each row.
__global__ void argmax(const float* x, int* index, int cols) {
  __shared__ unsigned long long winner;
  if (threadIdx.x == 0) winner = 0;
  __syncthreads();
  const float* row = x + (size_t)blockIdx.x * cols;
  Entry best = {-INFINITY, 0};
  for (int c = threadIdx.x; c < cols; c += BLOCK)
    if (row[c] > best.value) best = {row[c], c};
  unsigned long long key = (unsigned long long)ordered_bits(best.value) << 32 | ~(unsigned)best.index;
  for (int d = 16; d > 0; d >>= 1) key = max(key, __shfl_xor_sync(0xffffffffu, key, d));
  if (threadIdx.x % 32 == 0) atomicMax(&winner, key);
  __syncthreads();
  if (threadIdx.x == 0) index[blockIdx.x] = ~(unsigned)winner;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 16);
  int cols = arg_int(argc, argv, 2, 3000);
  float* x = to_device(random_floats(rows * cols, -8.0f, 8.0f));
  int* index = device_zeros<int>(rows);
  argmax<<<rows, BLOCK>>>(x, index, cols);
  print_checksum("index", index, rows);
  return 0;
}

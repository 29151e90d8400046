#include "../common.h"

// Bitonic sort of one word per thread.
template <typename Word>
__device__ Word block_sort(Word mine) {
  __shared__ Word words[256];
  int t = threadIdx.x;
  for (int size = 2; size <= 256; size *= 2)
    for (int d = size / 2; d > 0; d /= 2) {
      Word other;
      if (d < 32) {
        other = __shfl_xor_sync(0xffffffffu, mine, d);
      } else {
        words[t] = mine;
        __syncthreads();
        other = words[t ^ d];
        __syncthreads();
      }
      bool keep_low = ((t & d) == 0) == ((t & size) == 0);
      mine = keep_low ? min(mine, other) : max(mine, other);
    }
  return mine;
}

// Stable sort of each tile of 256 keys; order[] gets the source position of each result.
__global__ void sort_tiles(const int* keys, int* order, int n) {
  __shared__ int lo, hi;
  int t = threadIdx.x, base = blockIdx.x * 256, count = min(256, n - base);
  if (t == 0) lo = INT_MAX, hi = INT_MIN;
  __syncthreads();
  int key = t < count ? keys[base + t] : 0;
  if (t < count) atomicMin(&lo, key), atomicMax(&hi, key);
  __syncthreads();
  unsigned offset = (unsigned)key - (unsigned)lo, range = (unsigned)hi - (unsigned)lo;
  int from;
  if (range < 1u << 24)  // the key and its position fit in one 32-bit word
    from = block_sort<unsigned>(t < count ? offset << 8 | t : ~0u) & 255;
  else
    from = block_sort<unsigned long long>(t < count ? (unsigned long long)offset << 8 | t : ~0ull) & 255;
  if (t < count) order[base + t] = base + from;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 10000), top = arg_int(argc, argv, 2, 100000);
  int clipped = arg_int(argc, argv, 3, 2);  // percent of keys that saturate at 0 or top
  int falling = arg_int(argc, argv, 4, 0);  // 1: the input is in descending order
  std::vector<int> values = random_ints(n, 0, top + 1);
  for (int& v : values)
    if (random_int(0, 100) < clipped) v = random_int(0, 2) * top;
  if (falling) std::sort(values.rbegin(), values.rend());
  int *keys = to_device(values), *order = device_zeros<int>(n);
  sort_tiles<<<ceil_div(n, 256), 256>>>(keys, order, n);
  print_checksum("order", order, n);
}

#include "../common.h"

constexpr int TILE = 256;

constexpr unsigned FULL_MASK = 0xffffffffu;

using Entry = unsigned;

__global__ void sort_tiles(const unsigned* keys, unsigned* sorted, int* origin, int n) {
  __shared__ Entry tile[TILE];
  int base = blockIdx.x * TILE;
  int count = min(TILE, n - base);
  int t = threadIdx.x;
  Entry mine = t < count ? (Entry)keys[base + t] * TILE + t : ~(Entry)0;

  for (int size = 2; size <= TILE; size *= 2) {
    for (int step = size / 2; step > 0; step /= 2) {
      Entry other;
      if (step >= 32) {
        tile[t] = mine;
        __syncthreads();
        other = tile[t ^ step];
        __syncthreads();
      } else {
        other = __shfl_xor_sync(FULL_MASK, mine, step);
      }
      bool keep_least = ((t & size) == 0) == ((t & step) == 0);
      if ((other < mine) == keep_least) mine = other;
    }
  }
  if (t < count) {
    sorted[base + t] = mine / TILE;
    origin[base + t] = base + (int)(mine % TILE);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 1500);
  int key_bits = arg_int(argc, argv, 2, 12);

  std::vector<unsigned> keys(n);
  for (unsigned& key : keys) key = next_random() >> (32 - key_bits);
  unsigned* d_keys = to_device(keys);
  unsigned* sorted = device_zeros<unsigned>(n);
  int* origin = device_zeros<int>(n);

  sort_tiles<<<ceil_div(n, TILE), TILE>>>(d_keys, sorted, origin, n);
  print_checksum("sorted", sorted, n);
  print_checksum("origin", origin, n);
}

#include "../common.h"

constexpr int TILE = 256;

__global__ void sort_tiles(const unsigned* keys, unsigned* sorted, int* origin, int n) {
  __shared__ unsigned tile[TILE];
  int base = blockIdx.x * TILE;
  int count = min(TILE, n - base);
  int t = threadIdx.x;
  if (t < count) tile[t] = keys[base + t];
  __syncthreads();
  if (t >= count) return;
  unsigned key = tile[t];
  int rank = 0;
  for (int k = 0; k < count; ++k) rank += tile[k] < key || (tile[k] == key && k < t);
  sorted[base + rank] = key;
  origin[base + rank] = base + t;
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

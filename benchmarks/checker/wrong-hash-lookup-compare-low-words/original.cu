#include "../common.h"

using Key = unsigned long long;
constexpr Key EMPTY = ~0ull;

__host__ __device__ inline unsigned mix(Key k) {
  k = (k ^ k >> 33) * 0xff51afd7ed558ccdull;
  return (unsigned)((k ^ k >> 33) * 0xc4ceb9fe1a85ec53ull >> 32);
}

// Linear probing. Gives the slot of each query, or -1.
__global__ void lookup(const Key* table, const Key* queries, int* found, int n, int capacity) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Key key = queries[i];
  int slot = mix(key) % capacity, result = -1;
  for (int probe = 0; probe < capacity; ++probe) {
    Key there = table[slot];
    if (there == EMPTY) break;
    if (there == key) { result = slot; break; }
    slot = (slot + 1) % capacity;
  }
  found[i] = result;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 8000), capacity = arg_int(argc, argv, 2, 20011);
  int percent = std::min(arg_int(argc, argv, 3, 50), 100), ids = arg_int(argc, argv, 4, 2000000000);
  auto new_key = [&] {  // a tenant, and an id within it
    Key tenant = random_int(0, 1000000);
    return tenant << 32 | random_int(0, ids);
  };
  std::vector<Key> table(capacity, EMPTY), stored, queries(n);
  while (stored.size() < std::max(1ull, 1ull * capacity * percent / 100)) {
    Key key = new_key();
    int slot = mix(key) % capacity;
    while (table[slot] != EMPTY && table[slot] != key) slot = (slot + 1) % capacity;
    if (table[slot] == EMPTY) stored.push_back(table[slot] = key);
  }
  for (Key& q : queries) q = random_int(0, 10) ? stored[random_int(0, (int)stored.size())] : new_key();
  Key *d_table = to_device(table), *d_queries = to_device(queries);
  int* found = device_zeros<int>(n);
  lookup<<<ceil_div(n, 128), 128>>>(d_table, d_queries, found, n, capacity);
  print_checksum("found", found, n);
}

#include "../common.h"

typedef unsigned long long Key;
constexpr Key EMPTY = ~0ull;

__host__ __device__ inline unsigned hash_key(Key k) {
  return (unsigned)((k * 0x9e3779b97f4a7c15ull) >> 32);
}

__global__ void lookup(const Key *keys, const int *values, const Key *queries, int *found, int n, unsigned capacity) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  Key wanted = queries[i];
  unsigned slot = hash_key(wanted) % capacity;
  int result = -1;
  for (unsigned probe = 0; probe < capacity; probe++) {
    Key k = keys[slot];
    if (k == EMPTY)
      break;
    if (k == wanted) {
      result = values[slot];
      break;
    }
    slot = (slot + 1) % capacity;
  }
  found[i] = result;
}

int main(int argc, char **argv) {
  unsigned capacity = arg_int(argc, argv, 1, 4099);
  int entries = arg_int(argc, argv, 2, 1500);
  int n = arg_int(argc, argv, 3, 3000);
  std::vector<Key> table(capacity, EMPTY);
  std::vector<int> payload(capacity, 0);
  std::vector<Key> wanted(std::max(n, entries));
  for (size_t i = 0; i < wanted.size(); i++)
    wanted[i] = next_random() >> 1;
  for (int e = 0; e < entries; e++) {
    unsigned slot = hash_key(wanted[e]) % capacity;
    while (table[slot] != EMPTY)
      slot = (slot + 1) % capacity;
    table[slot] = wanted[e];
    payload[slot] = e;
  }
  Key *keys = to_device(table);
  int *values = to_device(payload);
  Key *queries = to_device(wanted);
  int *found = device_zeros<int>(n);
  lookup<<<ceil_div(n, 128), 128>>>(keys, values, queries, found, n, capacity);
  report("found", found, n);
  return 0;
}

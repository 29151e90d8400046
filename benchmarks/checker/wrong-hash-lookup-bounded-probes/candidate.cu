#include "../common.h"

constexpr int BLOCK = 256;
constexpr int EMPTY = -1;

__host__ __device__ unsigned hash(int key) {
  unsigned h = key * 0x9e3779b1u;
  h = (h ^ (h >> 15)) * 0x85ebca6bu;
  return h ^ (h >> 13);
}

constexpr int MAX_PROBES = 128;

// Looks each query up by linear probing. A missing key gives 0.
__global__ void lookup(const int* keys, const int* values, int capacity, const int* queries, int* found, int n) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= n) return;
  int query = queries[i], result = 0;
  int slot = hash(query) % capacity;
#pragma unroll 4
  for (int probe = 0; probe < MAX_PROBES; ++probe) {
    int key = keys[slot];
    if (key == EMPTY) break;
    if (key == query) {
      result = values[slot];
      break;
    }
    if (++slot == capacity) slot = 0;
  }
  found[i] = result;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 6000);
  int capacity = arg_int(argc, argv, 2, 5003);
  int entries = std::min(arg_int(argc, argv, 3, 1500), capacity);
  int first_key = arg_int(argc, argv, 4, 0);
  std::vector<int> table(capacity, EMPTY);
  for (int e = 0; e < entries; ++e) {
    int key = first_key + 2 * e;
    int slot = hash(key) % capacity;
    while (table[slot] != EMPTY) slot = (slot + 1) % capacity;
    table[slot] = key;
  }
  int* keys = to_device(table);
  int* values = to_device(random_ints(capacity, 1, 1000));
  int* queries = to_device(random_ints(n, first_key, first_key + 2 * entries));
  int* found = device_zeros<int>(n);
  lookup<<<ceil_div(n, BLOCK), BLOCK>>>(keys, values, capacity, queries, found, n);
  print_checksum("found", found, n);
  return 0;
}

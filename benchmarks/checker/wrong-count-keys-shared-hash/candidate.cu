#include "../common.h"

constexpr int SLOTS = 2048;  // twice a block's keys, so the table is at most half full
constexpr int MAX_PROBES = 32;

__device__ unsigned first_slot(unsigned key) {
  key *= 0x9e3779b1u;
  key ^= key >> 15;
  return (key * 0x85ebca6bu) >> 21;
}

__global__ void count_keys(const int* keys, int* counts, int n) {
  __shared__ int slot_key[SLOTS], slot_count[SLOTS];
  for (int s = threadIdx.x; s < SLOTS; s += 256) {
    slot_key[s] = -1;
    slot_count[s] = 0;
  }
  __syncthreads();
  for (int k = 0; k < 4; ++k) {
    int i = blockIdx.x * 1024 + k * 256 + threadIdx.x;
    if (i >= n) break;
    int key = keys[i];
    unsigned s = first_slot(key);
    for (int probe = 0; probe < MAX_PROBES; ++probe) {
      int owner = atomicCAS(&slot_key[s], -1, key);
      if (owner == -1 || owner == key) {
        atomicAdd(&slot_count[s], 1);
        break;
      }
      s = (s + 1) & (SLOTS - 1);
    }
  }
  __syncthreads();
  for (int s = threadIdx.x; s < SLOTS; s += 256)
    if (slot_count[s]) atomicAdd(&counts[slot_key[s]], slot_count[s]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 60000);
  int vocabulary = arg_int(argc, argv, 2, 40);
  int grouped = arg_int(argc, argv, 3, 1);
  std::vector<int> host = random_ints(n, 0, vocabulary);
  if (grouped) std::sort(host.begin(), host.end());
  int* keys = to_device(host);
  int* counts = device_zeros<int>(vocabulary);
  count_keys<<<ceil_div(n, 1024), 256>>>(keys, counts, n);
  print_checksum("counts", counts, vocabulary);
  return 0;
}

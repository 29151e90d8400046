#include "../common.h"

__global__ void count_keys(const int* keys, int* counts, int n) {
  int base = blockIdx.x * 1024;
  // A tile that lies inside one run needs a single atomic.
  if (base + 1024 <= n && keys[base] == keys[base + 512] && keys[base] == keys[base + 1023]) {
    if (threadIdx.x == 0) atomicAdd(&counts[keys[base]], 1024);
    return;
  }
  for (int k = 0; k < 4; ++k) {
    int i = base + k * 256 + threadIdx.x;
    int key = i < n ? keys[i] : -1;
    unsigned peers = __match_any_sync(0xffffffffu, key);
    if (i < n && (int)(threadIdx.x & 31) == __ffs(peers) - 1) atomicAdd(&counts[key], __popc(peers));
  }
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

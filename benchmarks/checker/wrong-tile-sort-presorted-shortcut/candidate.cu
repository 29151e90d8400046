#include "../common.h"

// Stable sort of each tile of 256 keys; order[] gets the source position of each result.
__global__ void sort_tiles(const int* keys, int* order, int n) {
  __shared__ int tile[256];
  int t = threadIdx.x, base = blockIdx.x * 256, count = min(256, n - base);
  if (t < count) tile[t] = keys[base + t];
  __syncthreads();
  bool inner = t + 1 < count;
  bool rising = __syncthreads_and(!inner || tile[t] <= tile[t + 1]);
  bool falling = __syncthreads_and(!inner || tile[t] >= tile[t + 1]);
  if (t >= count) return;
  if (rising || falling) {
    order[base + t] = base + (rising ? t : count - 1 - t);
    return;
  }
  int key = tile[t], rank = 0;
  for (int j = 0; j < count; ++j) rank += tile[j] < key || (tile[j] == key && j < t);
  order[base + rank] = base + t;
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

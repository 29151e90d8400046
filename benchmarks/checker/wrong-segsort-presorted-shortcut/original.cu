#include "../common.h"

__device__ void rank_sort(const int* keys, int* sorted, int* order, int begin, int len) {
  for (int i = threadIdx.x; i < len; i += blockDim.x) {
    int key = keys[begin + i], rank = 0;
    for (int j = 0; j < len; ++j) {
      int other = keys[begin + j];
      rank += other < key || (other == key && j < i);
    }
    sorted[begin + rank] = key;
    order[begin + rank] = i;
  }
}

// Stable sort of each segment, one block per segment.
__global__ void sort_segments(const int* offsets, const int* keys, int* sorted, int* order) {
  int begin = offsets[blockIdx.x];
  rank_sort(keys, sorted, order, begin, offsets[blockIdx.x + 1] - begin);
}

// Arguments: segments, longest segment, keys (0 random, 1 scores in 8.24 fixed point clamped to [0, 1],
// 2 timestamps, newest first).
int main(int argc, char** argv) {
  int segments = arg_int(argc, argv, 1, 24), longest = arg_int(argc, argv, 2, 150), kind = arg_int(argc, argv, 3, 0);
  std::vector<int> offsets(1, 0), keys;
  for (int s = 0; s < segments; ++s) {
    int time = 100000;
    for (int len = random_int(1, longest + 1); len > 0; --len) {
      if (kind == 0) keys.push_back(random_int(0, 100000));
      else if (kind == 1) keys.push_back((int)(std::min(1.0f, std::max(0.0f, random_float(-0.1f, 1.1f))) * (1 << 24)));
      else keys.push_back(time -= random_int(0, 4));
    }
    offsets.push_back((int)keys.size());
  }
  int n = (int)keys.size();
  int* d_offsets = to_device(offsets);
  int* d_keys = to_device(keys);
  int* d_sorted = device_zeros<int>(n);
  int* d_order = device_zeros<int>(n);
  sort_segments<<<segments, 128>>>(d_offsets, d_keys, d_sorted, d_order);
  print_checksum("sorted", d_sorted, n);
  print_checksum("order", d_order, n);
}

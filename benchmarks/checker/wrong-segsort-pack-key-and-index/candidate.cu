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

__global__ void sort_segments(const int* offsets, const int* keys, int* sorted, int* order) {
  __shared__ unsigned packed[256];
  __shared__ int lowest, highest;
  int begin = offsets[blockIdx.x], len = offsets[blockIdx.x + 1] - begin;
  if (len <= 0) return;
  if (threadIdx.x == 0) {
    lowest = INT_MAX;
    highest = INT_MIN;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < len; i += blockDim.x) {
    atomicMin(&lowest, keys[begin + i]);
    atomicMax(&highest, keys[begin + i]);
  }
  __syncthreads();
  unsigned low = lowest, range = (unsigned)highest - low;
  if (len > 256 || range > (1u << 24)) {
    rank_sort(keys, sorted, order, begin, len);
    return;
  }
  // 24 bits of key and 8 of position: one comparison settles ties too.
  for (int i = threadIdx.x; i < len; i += blockDim.x) packed[i] = ((unsigned)keys[begin + i] - low) << 8 | i;
  __syncthreads();
  for (int i = threadIdx.x; i < len; i += blockDim.x) {
    unsigned mine = packed[i];
    int rank = 0;
    for (int j = 0; j < len; ++j) rank += packed[j] < mine;
    sorted[begin + rank] = keys[begin + i];
    order[begin + rank] = i;
  }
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

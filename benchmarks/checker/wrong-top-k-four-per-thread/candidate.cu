#include "../common.h"

constexpr int BLOCK = 256;

struct Entry {
  float value;
  int index;
};

__device__ bool beats(Entry a, Entry b) { return a.value > b.value || (a.value == b.value && a.index < b.index); }

__device__ Entry block_best(Entry e) {
  __shared__ Entry entries[BLOCK];
  entries[threadIdx.x] = e;
  __syncthreads();
  for (int s = BLOCK / 2; s > 0; s >>= 1) {
    if (threadIdx.x < s && beats(entries[threadIdx.x + s], entries[threadIdx.x]))
      entries[threadIdx.x] = entries[threadIdx.x + s];
    __syncthreads();
  }
  Entry best = entries[0];
  __syncthreads();
  return best;
}

constexpr int KEEP = 4;

// Lists the k largest entries of each row, in descending order.
__global__ void top_k(const float* x, float* values, int* indices, int cols, int k) {
  const float* row = x + (size_t)blockIdx.x * cols;
  const Entry none = {-INFINITY, INT_MAX};
  Entry kept[KEEP] = {none, none, none, none};
  for (int c = threadIdx.x; c < cols; c += BLOCK) {
    Entry e = {row[c], c};
#pragma unroll
    for (int s = 0; s < KEEP; ++s)
      if (beats(e, kept[s])) {
        Entry displaced = kept[s];
        kept[s] = e;
        e = displaced;
      }
  }
  for (int rank = 0; rank < k; ++rank) {
    Entry taken = block_best(kept[0]);
    if (taken.index == kept[0].index) {
#pragma unroll
      for (int s = 0; s + 1 < KEEP; ++s) kept[s] = kept[s + 1];
      kept[KEEP - 1] = none;
    }
    if (threadIdx.x == 0) {
      values[blockIdx.x * k + rank] = taken.value;
      indices[blockIdx.x * k + rank] = taken.index;
    }
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 6);
  int cols = arg_int(argc, argv, 2, 4096);
  int k = arg_int(argc, argv, 3, 8);
  float* x = to_device(random_floats(rows * cols, 0.0f, 1.0f));
  float* values = device_zeros<float>(rows * k);
  int* indices = device_zeros<int>(rows * k);
  top_k<<<rows, BLOCK>>>(x, values, indices, cols, k);
  print_checksum("values", values, rows * k);
  print_checksum("indices", indices, rows * k);
  return 0;
}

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

// Finds the first largest entry of each row.
__global__ void argmax(const float* x, int* index, int cols) {
  const float* row = x + (size_t)blockIdx.x * cols;
  Entry best = {-INFINITY, 0};
  for (int c = threadIdx.x; c < cols; c += BLOCK)
    if (row[c] > best.value) best = {row[c], c};
  best = block_best(best);
  if (threadIdx.x == 0) index[blockIdx.x] = best.index;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 16);
  int cols = arg_int(argc, argv, 2, 3000);
  float* x = to_device(random_floats(rows * cols, -8.0f, 8.0f));
  int* index = device_zeros<int>(rows);
  argmax<<<rows, BLOCK>>>(x, index, cols);
  print_checksum("index", index, rows);
  return 0;
}

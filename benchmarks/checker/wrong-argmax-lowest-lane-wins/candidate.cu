#include "../common.h"

constexpr int BLOCK = 256;

struct Entry {
  float value;
  int index;
};

__device__ bool beats(Entry a, Entry b) { return a.value > b.value || (a.value == b.value && a.index < b.index); }

__device__ float warp_max(float v) {
  for (int d = 16; d > 0; d >>= 1) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, d));
  return v;
}

// Finds the first largest entry of each row.
__global__ void argmax(const float* x, int* index, int cols) {
  __shared__ Entry finalists[BLOCK / 32];
  const float* row = x + (size_t)blockIdx.x * cols;
  Entry best = {-INFINITY, 0};
  for (int c = threadIdx.x; c < cols; c += BLOCK)
    if (row[c] > best.value) best = {row[c], c};
  float top = warp_max(best.value);
  int holder = __ffs(__ballot_sync(0xffffffffu, best.value == top)) - 1;
  if (threadIdx.x % 32 == holder) finalists[threadIdx.x / 32] = best;
  __syncthreads();
  if (threadIdx.x == 0) {
    best = finalists[0];
    for (int w = 1; w < BLOCK / 32; ++w)
      if (beats(finalists[w], best)) best = finalists[w];
    index[blockIdx.x] = best.index;
  }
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

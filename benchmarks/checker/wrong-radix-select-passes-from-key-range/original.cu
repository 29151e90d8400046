#include "../common.h"

constexpr int kBlock = 128;

struct Choice {
  int digit, below, size;
};

// Histograms one byte of the keys that agree with `prefix` under `mask`, and finds the bucket that holds rank `k`.
__device__ Choice choose_digit(const unsigned* keys, int n, unsigned prefix, unsigned mask, int shift, int k) {
  __shared__ int histogram[256];
  __shared__ Choice choice;
  for (int d = threadIdx.x; d < 256; d += kBlock) histogram[d] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += kBlock)
    if ((keys[i] & mask) == prefix) atomicAdd(&histogram[keys[i] >> shift & 255], 1);
  __syncthreads();
  if (threadIdx.x == 0) {
    int digit = 0, below = 0;
    while (digit < 255 && below + histogram[digit] <= k) below += histogram[digit++];
    choice = {digit, below, histogram[digit]};
  }
  __syncthreads();
  return choice;
}

// The key of each row that would stand at position `rank` if the row were sorted. One block takes one row.
__global__ void radix_select(const unsigned* keys, unsigned* selected, int cols, int rank) {
  const unsigned* row = keys + (size_t)blockIdx.x * cols;
  int k = max(min(rank, cols - 1), 0);
  unsigned prefix = 0, mask = 0;
  for (int shift = 24; shift >= 0; shift -= 8) {
    const Choice choice = choose_digit(row, cols, prefix, mask, shift, k);
    prefix |= (unsigned)choice.digit << shift;
    mask |= 255u << shift;
    k -= choice.below;
  }
  if (threadIdx.x == 0) selected[blockIdx.x] = prefix;
}

int main(int argc, char** argv) {
  const int rows = arg_int(argc, argv, 1, 12);
  const int cols = arg_int(argc, argv, 2, 900);
  const int rank = arg_int(argc, argv, 3, cols / 2);
  const int least = arg_int(argc, argv, 4, 0);
  const int spread = arg_int(argc, argv, 5, 0);  // 0: keys of all 32 bits
  const int step = arg_int(argc, argv, 6, 1);
  std::vector<unsigned> values((size_t)rows * cols);
  for (unsigned& v : values) v = spread ? least + (unsigned)random_int(0, spread) * step : next_random();
  unsigned* keys = to_device(values);
  unsigned* selected = device_zeros<unsigned>(rows);
  radix_select<<<rows, kBlock>>>(keys, selected, cols, rank);
  print_checksum("selected", selected, rows);
}

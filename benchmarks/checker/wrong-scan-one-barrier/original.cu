#include "../common.h"

#define BLOCK 256

// Exclusive prefix sums of each row of counts; one block walks along a row.
__global__ void row_offsets(const int *counts, int *offsets, int n) {
  __shared__ int buf[BLOCK];
  int t = threadIdx.x;
  size_t base = (size_t)blockIdx.x * n;
  int carry = 0;
  for (int start = 0; start < n; start += BLOCK) {
    int v = start + t < n ? counts[base + start + t] : 0;
    buf[t] = v;
    __syncthreads();
    for (int d = 1; d < BLOCK; d *= 2) {
      int left = t >= d ? buf[t - d] : 0;
      __syncthreads();
      buf[t] += left;
      __syncthreads();
    }
    if (start + t < n)
      offsets[base + start + t] = carry + buf[t] - v;
    carry += buf[BLOCK - 1];
    __syncthreads();
  }
}

int main(int argc, char **argv) {
  int rows = arg_int(argc, argv, 1, 12);
  int n = arg_int(argc, argv, 2, 250);
  int *counts = to_device(random_ints((size_t)rows * n, 0, 2));
  int *offsets = device_zeros<int>((size_t)rows * n);
  row_offsets<<<rows, BLOCK>>>(counts, offsets, n);
  report("offsets", offsets, (size_t)rows * n);
  return 0;
}

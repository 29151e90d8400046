#include "../common.h"

#define BLOCK 256

__global__ void row_offsets(const int *counts, int *offsets, int n) {
  __shared__ int total[BLOCK / 32];
  int t = threadIdx.x;
  int lane = t % 32;
  int warp = t / 32;
  size_t base = (size_t)blockIdx.x * n;
  int carry = 0;
  for (int start = 0; start < n; start += BLOCK) {
    int v = start + t < n ? counts[base + start + t] : 0;
    int inclusive = v;
    for (int d = 1; d < 32; d *= 2) {
      int left = __shfl_up_sync(0xffffffffu, inclusive, d);
      if (lane >= d)
        inclusive += left;
    }
    if (lane == 31)
      total[warp] = inclusive;
    __syncthreads();
    int before = carry;
    for (int w = 0; w < BLOCK / 32; w++) {
      if (w < warp)
        before += total[w];
      carry += total[w];
    }
    if (start + t < n)
      offsets[base + start + t] = before + inclusive - v;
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

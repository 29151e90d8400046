#include "../common.h"

constexpr int BLOCK = 256;

constexpr unsigned FULL_MASK = 0xffffffffu;

__device__ int warp_scan(int value, int lane) {
  for (int step = 1; step < 32; step *= 2) {
    int left = __shfl_up_sync(FULL_MASK, value, step);
    if (lane >= step) value += left;
  }
  return value;
}

__global__ void scan_rows(const int* in, int* out, int cols) {
  __shared__ int warp_total[BLOCK / 32];
  size_t base = (size_t)blockIdx.x * cols;
  int lane = threadIdx.x % 32;
  int warp = threadIdx.x / 32;
  int carry = 0;
  for (int start = 0; start < cols; start += BLOCK) {
    int col = start + threadIdx.x;
    int value = col < cols ? in[base + col] : 0;
    int sum = value;
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(FULL_MASK, sum, step);
    if (lane == 0) warp_total[warp] = sum;
    __syncthreads();
    int before = 0, total = 0;
    for (int w = 0; w < BLOCK / 32; ++w) {
      if (w == warp) before = total;
      total += warp_total[w];
    }
    int result = carry;
    if (total != 0) result += before + warp_scan(value, lane);
    if (col < cols) out[base + col] = result;
    carry += total;
    __syncthreads();
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 12);
  int cols = arg_int(argc, argv, 2, 1000);
  int least = arg_int(argc, argv, 3, 0);
  int greatest = arg_int(argc, argv, 4, 9);

  size_t n = (size_t)rows * cols;
  int* in = to_device(random_ints(n, least, greatest + 1));
  int* out = device_zeros<int>(n);

  scan_rows<<<rows, BLOCK>>>(in, out, cols);
  print_checksum("out", out, n);
}

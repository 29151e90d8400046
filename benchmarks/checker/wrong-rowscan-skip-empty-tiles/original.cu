#include "../common.h"

constexpr int BLOCK = 256;

__global__ void scan_rows(const int* in, int* out, int cols) {
  __shared__ int tile[BLOCK];
  size_t base = (size_t)blockIdx.x * cols;
  int carry = 0;
  for (int start = 0; start < cols; start += BLOCK) {
    int col = start + threadIdx.x;
    tile[threadIdx.x] = col < cols ? in[base + col] : 0;
    __syncthreads();
    for (int step = 1; step < BLOCK; step *= 2) {
      int left = threadIdx.x >= step ? tile[threadIdx.x - step] : 0;
      __syncthreads();
      tile[threadIdx.x] += left;
      __syncthreads();
    }
    if (col < cols) out[base + col] = carry + tile[threadIdx.x];
    carry += tile[BLOCK - 1];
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

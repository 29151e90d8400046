#include "../common.h"

__global__ void row_scan(const int* counts, int* sums, int rows, int cols) {
  int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r >= rows) return;
  int total = 0;
  for (int c = 0; c < cols; ++c) {
    total += counts[(size_t)r * cols + c];
    sums[(size_t)r * cols + c] = total;
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24), cols = arg_int(argc, argv, 2, 200), limit = arg_int(argc, argv, 3, 16);
  int* counts = to_device(random_ints((size_t)rows * cols, 0, limit));
  int* sums = device_zeros<int>((size_t)rows * cols);
  row_scan<<<ceil_div(rows, 128), 128>>>(counts, sums, rows, cols);
  print_checksum("sums", sums, (size_t)rows * cols);
  return 0;
}

#include "../common.h"

__global__ void row_scan(const int* diff, long long* load, int rows, int cols) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  long long sum = 0;
  for (int c = 0; c < cols; ++c) {
    sum += diff[(size_t)row * cols + c];
    load[(size_t)row * cols + c] = sum;
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 48), cols = arg_int(argc, argv, 2, 1024);
  int jobs = arg_int(argc, argv, 3, 400), longest = arg_int(argc, argv, 4, 200);
  int heaviest = arg_int(argc, argv, 5, 100);
  // Each job adds its weight where it starts and takes it away where it ends.
  std::vector<int> diff((size_t)rows * cols);
  for (int r = 0; r < rows; ++r)
    for (int j = 0; j < jobs; ++j) {
      int start = random_int(0, cols), end = start + random_int(1, longest + 1);
      int weight = random_int(1, heaviest + 1);
      diff[(size_t)r * cols + start] += weight;
      if (end < cols) diff[(size_t)r * cols + end] -= weight;
    }
  int* d_diff = to_device(diff);
  long long* load = device_zeros<long long>(diff.size());
  row_scan<<<ceil_div(rows, 64), 64>>>(d_diff, load, rows, cols);
  print_checksum("load", load, diff.size());
}

#include "../common.h"

__global__ void spmv(const int* start, const int* col, const float* val, const float* x, float* y, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n) return;
  float sum = 0;
  for (int e = start[row]; e < start[row + 1]; ++e) sum += val[e] * x[col[e]];
  y[row] = sum;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 4000), longest = arg_int(argc, argv, 2, 24);
  int band = arg_int(argc, argv, 3, 4000);
  int hubs = arg_int(argc, argv, 4, 2), hub_length = arg_int(argc, argv, 5, 2500);
  // As assembled: each row's columns ascend, and repeated entries add up.
  std::vector<int> start{0}, col;
  for (int r = 0; r < n; ++r) {
    int length = r < hubs ? hub_length : random_int(0, longest + 1);
    for (int k = 0; k < length; ++k) col.push_back((r + random_int(0, band)) % n);
    std::sort(col.begin() + start.back(), col.end());
    start.push_back((int)col.size());
  }
  int *d_start = to_device(start), *d_col = to_device(col);
  float* val = to_device(random_floats(col.size(), -1, 1));
  float* x = to_device(random_floats(n, -1, 1));
  float* y = device_zeros<float>(n);
  spmv<<<ceil_div(n, 256), 256>>>(d_start, d_col, val, x, y, n);
  print_checksum("y", y, n);
}

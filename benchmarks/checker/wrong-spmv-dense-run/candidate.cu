#include "../common.h"

__global__ void spmv(const int* row_start, const int* col, const float* val, const float* x, float* y, int n) {
  int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r >= n) return;
  int begin = row_start[r], len = row_start[r + 1] - begin;
  float sum = 0;
  if (len >= 8 && col[begin + len - 1] - col[begin] == len - 1) {
    const float* run = x + col[begin];
    for (int k = 0; k < len; ++k) sum += val[begin + k] * run[k];
  } else {
    for (int k = begin; k < begin + len; ++k) sum += val[k] * x[col[k]];
  }
  y[r] = sum;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 400), band = arg_int(argc, argv, 2, 9);
  int diagonal_first = arg_int(argc, argv, 3, 0), periodic = arg_int(argc, argv, 4, 0);
  std::vector<int> starts(1, 0), columns;
  for (int r = 0; r < n; ++r) {
    if (diagonal_first) columns.push_back(r);
    for (int c = r - band; c <= r + band; ++c) {
      bool keep = c == r ? !diagonal_first : random_int(0, 100) < 55;
      if (keep && (periodic || (c >= 0 && c < n))) columns.push_back((c % n + n) % n);
    }
    starts.push_back((int)columns.size());
  }
  int* row_start = to_device(starts);
  int* col = to_device(columns);
  float* val = to_device(random_floats(columns.size(), -1, 1));
  float* x = to_device(random_floats(n, -1, 1));
  float* y = device_zeros<float>(n);
  spmv<<<ceil_div(n, 128), 128>>>(row_start, col, val, x, y, n);
  print_checksum("y", y, n);
  return 0;
}

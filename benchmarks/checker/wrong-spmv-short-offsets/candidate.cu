#include "../common.h"

__global__ void spmv(const int* row_start, const int* col, const float* val, const float* x, float* y, int n) {
  __shared__ short offset[1024];
  __shared__ float value[1024];
  int r0 = blockIdx.x * 128, r = r0 + threadIdx.x;
  int first = row_start[r0], last = row_start[min(r0 + 128, n)];
  int begin = r < n ? row_start[r] : last, end = r < n ? row_start[r + 1] : last;
  float sum = 0;
  for (int base = first; base < last; base += 1024) {
    int stop = min(base + 1024, last);
    for (int k = base + threadIdx.x; k < stop; k += 128) {
      offset[k - base] = (short)(col[k] - r0);
      value[k - base] = val[k];
    }
    __syncthreads();
    for (int k = max(begin, base); k < min(end, stop); ++k) sum += value[k - base] * x[r0 + offset[k - base]];
    __syncthreads();
  }
  if (r < n) y[r] = sum;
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

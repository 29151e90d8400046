#include "../common.h"

#define NO_ENTRY (-1)

// Column-major ELLPACK. Unused or deleted slots hold NO_ENTRY.
__global__ void ell_spmv(const int *cols, const double *vals, const double *x, double *y, int n, int width) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n)
    return;
  double sum = 0.0;
  for (int s = 0; s < width; s++) {
    size_t at = (size_t)s * n + row;
    if (cols[at] != NO_ENTRY)
      sum += vals[at] * x[cols[at]];
  }
  y[row] = sum;
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 1000);
  int width = arg_int(argc, argv, 2, 9);
  std::vector<int> pattern((size_t)n * width, NO_ENTRY);
  for (int row = 0; row < n; row++) {
    int used = 1 + next_random() % width;
    for (int s = 0; s < used; s++)
      pattern[(size_t)s * n + row] = next_random() % n;
  }
  int *cols = to_device(pattern);
  double *vals = to_device(random_floats<double>(pattern.size(), -1.0f, 1.0f));
  double *x = to_device(random_floats<double>(n, -1.0f, 1.0f));
  double *y = device_zeros<double>(n);
  for (int iteration = 0; iteration < 3; iteration++) {
    ell_spmv<<<ceil_div(n, 256), 256>>>(cols, vals, x, y, n, width);
    std::swap(x, y);
  }
  report("x", x, n);
  return 0;
}

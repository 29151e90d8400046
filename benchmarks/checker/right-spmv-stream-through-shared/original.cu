#include "../common.h"

// y = A x for a CSR matrix. The columns of a row may be in any order.
__global__ void spmv(const int* row_ptr, const int* col, const float* val, const float* x, float* y, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0.0f;
  for (int j = row_ptr[row]; j < row_ptr[row + 1]; ++j) sum += val[j] * x[col[j]];
  y[row] = sum;
}

// Arguments: rows, mean row length, layout (0 scattered, 1 banded with the diagonal stored second).
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 1000), mean = arg_int(argc, argv, 2, 12), layout = arg_int(argc, argv, 3, 0);
  std::vector<int> ptr(1, 0), col;
  for (int r = 0; r < rows; ++r) {
    std::vector<int> c;
    if (layout == 0) {
      c = random_ints(random_int(1, 2 * mean), 0, rows);
      std::sort(c.begin(), c.end());
      c.erase(std::unique(c.begin(), c.end()), c.end());
    } else {
      int lo = std::max(0, r - mean / 2), hi = std::min(rows - 1, r + mean / 2);
      for (int k = lo; k <= hi; ++k) c.push_back(k);
      if (r > lo) std::rotate(c.begin() + 1, c.begin() + (r - lo), c.begin() + (r - lo) + 1);
    }
    col.insert(col.end(), c.begin(), c.end());
    ptr.push_back((int)col.size());
  }
  int* d_ptr = to_device(ptr);
  int* d_col = to_device(col);
  float* d_val = to_device(random_floats(col.size(), -1, 1));
  float* d_x = to_device(random_floats(rows, -1, 1));
  float* d_y = device_zeros<float>(rows);
  spmv<<<ceil_div(rows, 128), 128>>>(d_ptr, d_col, d_val, d_x, d_y, rows);
  print_checksum("y", d_y, rows);
}

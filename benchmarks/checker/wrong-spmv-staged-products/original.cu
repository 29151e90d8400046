#include "../common.h"

// y = alpha * A * x + beta * y, for A in CSR form. A row's entries may be in any order.
__global__ void spmv(const int* row_ptr, const int* col, const float* val, const float* x, float* y,
                     int rows, float alpha, float beta) {
  int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r >= rows) return;
  float sum = 0;
  for (int k = row_ptr[r]; k < row_ptr[r + 1]; ++k) sum += val[k] * x[col[k]];
  y[r] = alpha * sum + beta * y[r];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 3000);
  int per_row = arg_int(argc, argv, 2, 9);
  int fixed_rows = arg_int(argc, argv, 3, 0);  // leading boundary rows, with one entry each
  int empty_rows = arg_int(argc, argv, 4, 0);  // trailing rows with no entries
  int max_gap = arg_int(argc, argv, 5, 20);    // between a row's columns; 1 gives a band
  int shuffled = arg_int(argc, argv, 6, 0);    // entries in order of assembly, not of column
  float alpha = arg_float(argc, argv, 7, 1.5f);
  float beta = arg_float(argc, argv, 8, 1.0f);
  int cols = rows + per_row * max_gap;
  std::vector<int> offsets(1, 0), columns;
  for (int r = 0; r < rows; ++r) {
    int length = r < fixed_rows ? 1 : r >= rows - empty_rows ? 0 : per_row;
    for (int k = 0, c = r; k < length; ++k, c += random_int(1, max_gap + 1)) columns.push_back(c);
    for (int k = length - 1; shuffled && k > 0; --k)
      std::swap(columns[offsets[r] + k], columns[offsets[r] + random_int(0, k + 1)]);
    offsets.push_back((int)columns.size());
  }
  int* row_ptr = to_device(offsets);
  int* col = to_device(columns);
  float* val = to_device(random_floats(columns.size(), -1, 1));
  float* x = to_device(random_floats(cols, -1, 1));
  float* y = to_device(random_floats(rows, -1, 1));
  spmv<<<ceil_div(rows, 128), 128>>>(row_ptr, col, val, x, y, rows, alpha, beta);
  print_checksum("y", y, rows);
  return 0;
}

#include "../common.h"

struct CsrMatrix {
  int rows;
  int cols;
  const int *row_ptr;
  const int *col_idx;
  const float *values;
};

__global__ void spmv(CsrMatrix a, const float *x, float *y, float alpha, float beta) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < a.rows) {
    float dot = 0.0f;
    for (int k = a.row_ptr[row]; k < a.row_ptr[row + 1]; k++)
      dot += a.values[k] * x[a.col_idx[k]];
    y[row] = alpha * dot + beta * y[row];
  }
}

int main(int argc, char **argv) {
  CsrMatrix a;
  a.rows = arg_int(argc, argv, 1, 700);
  a.cols = arg_int(argc, argv, 2, 900);
  int shortest = arg_int(argc, argv, 3, 1);
  int longest = arg_int(argc, argv, 4, 12);
  std::vector<int> row_ptr = random_offsets(a.rows, shortest, longest + 1);
  a.row_ptr = to_device(row_ptr);
  a.col_idx = to_device(random_ints(row_ptr.back(), 0, a.cols));
  a.values = to_device(random_floats(row_ptr.back(), -1.0f, 1.0f));
  float *x = to_device(random_floats(a.cols, -1.0f, 1.0f));
  float *y = to_device(random_floats(a.rows, -1.0f, 1.0f));
  spmv<<<ceil_div(a.rows, 128), 128>>>(a, x, y, 1.5f, 1.0f);
  report("y", y, a.rows);
  return 0;
}

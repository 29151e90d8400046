#include "../common.h"

struct CsrMatrix {
  int rows;
  int cols;
  const int *row_ptr;
  const int *col_idx;
  const float *values;
};

constexpr int WINDOW = 1024;

__global__ void spmv(CsrMatrix a, const float *x, float *y, float alpha, float beta) {
  __shared__ float products[WINDOW];
  int first_row = blockIdx.x * blockDim.x;
  int row = first_row + threadIdx.x;
  int first = a.row_ptr[first_row];
  int last = a.row_ptr[min(first_row + (int)blockDim.x, a.rows)];
  int begin = row < a.rows ? a.row_ptr[row] : last;
  int end = row < a.rows ? a.row_ptr[row + 1] : last;
  float dot = 0.0f;
  while (first < last) {
    int count = min(WINDOW, last - first);
    for (int k = threadIdx.x; k < count; k += blockDim.x)
      products[k] = a.values[first + k] * x[a.col_idx[first + k]];
    __syncthreads();
    for (int k = max(begin - first, 0); k < min(end - first, count); k++)
      dot += products[k];
    __syncthreads();
    first += count;
  }
  if (row < a.rows)
    y[row] = alpha * dot + beta * y[row];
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

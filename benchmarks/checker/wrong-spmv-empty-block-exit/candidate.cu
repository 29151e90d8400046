#include "../common.h"

constexpr int BLOCK = 128;

constexpr int CHUNK = 1024;

// y = alpha * A x + beta * y, with A in compressed rows.
__global__ void spmv(const int* row_start, const int* column, const float* value, const float* x, float* y,
                     int rows, float alpha, float beta) {
  __shared__ float products[CHUNK];
  int first_row = blockIdx.x * BLOCK;
  int row = first_row + threadIdx.x;
  int block_begin = row_start[first_row];
  int block_end = row_start[min(first_row + BLOCK, rows)];
  if (block_begin == block_end) return;  // nothing to add
  int begin = row < rows ? row_start[row] : 0;
  int end = row < rows ? row_start[row + 1] : 0;
  float sum = 0.0f;
  for (int base = block_begin; base < block_end; base += CHUNK) {
    int stop = min(base + CHUNK, block_end);
    for (int j = base + threadIdx.x; j < stop; j += BLOCK) products[j - base] = value[j] * x[column[j]];
    __syncthreads();
    for (int j = max(begin, base); j < min(end, stop); ++j) sum += products[j - base];
    __syncthreads();
  }
  if (row < rows) y[row] = alpha * sum + beta * y[row];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 1500);
  int cols = arg_int(argc, argv, 2, 1200);
  int shortest = arg_int(argc, argv, 3, 2);
  int longest = arg_int(argc, argv, 4, 14);
  float alpha = 2.0f, beta = arg_float(argc, argv, 5, 1.0f);
  std::vector<int> starts(rows + 1, 0);
  for (int r = 0; r < rows; ++r) starts[r + 1] = starts[r] + random_int(shortest, longest + 1);
  int* row_start = to_device(starts);
  int* column = to_device(random_ints(starts[rows], 0, cols));
  float* value = to_device(random_floats(starts[rows], -1.0f, 1.0f));
  float* x = to_device(random_floats(cols, -1.0f, 1.0f));
  float* y = to_device(random_floats(rows, -1.0f, 1.0f));
  spmv<<<ceil_div(rows, BLOCK), BLOCK>>>(row_start, column, value, x, y, rows, alpha, beta);
  print_checksum("y", y, rows);
  return 0;
}

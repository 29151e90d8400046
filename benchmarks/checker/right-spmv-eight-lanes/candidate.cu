#include "../common.h"

constexpr int BLOCK = 256;

constexpr unsigned FULL_MASK = 0xffffffffu;

constexpr int LANES = 8;

__global__ void spmv_csr(const int* row_start, const int* column, const float* value,
                         const float* x, float* y, int rows) {
  int row = blockIdx.x * (BLOCK / LANES) + threadIdx.x / LANES;
  int lane = threadIdx.x % LANES;
  float sum = 0.0f;
  if (row < rows) {
    int end = row_start[row + 1];
    for (int k = row_start[row] + lane; k < end; k += LANES) sum += value[k] * x[column[k]];
  }
  for (int step = LANES / 2; step > 0; step /= 2) sum += __shfl_xor_sync(FULL_MASK, sum, step);
  if (row < rows && lane == 0) y[row] = sum;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 2000);
  int cols = arg_int(argc, argv, 2, 3000);
  int longest = arg_int(argc, argv, 3, 12);
  int least_gap = arg_int(argc, argv, 4, 1);

  std::vector<int> row_start{0}, column;
  for (int row = 0; row < rows; ++row) {
    int length = random_int(1, longest + 1);
    int col = random_int(0, cols);
    for (int k = 0; k < length && col < cols; ++k) {
      column.push_back(col);
      col += least_gap + random_int(0, 3);
    }
    row_start.push_back((int)column.size());
  }
  int* d_row_start = to_device(row_start);
  int* d_column = to_device(column);
  float* value = to_device(random_floats(column.size(), -1.0f, 1.0f));
  float* x = to_device(random_floats(cols, -1.0f, 1.0f));
  float* y = device_zeros<float>(rows);

  spmv_csr<<<ceil_div(rows, BLOCK / LANES), BLOCK>>>(d_row_start, d_column, value, x, y, rows);
  print_checksum("y", y, rows);
}

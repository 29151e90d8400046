#include "../common.h"

constexpr int BLOCK = 256;

constexpr int CHUNK = 1024;

__global__ void spmv_csr(const int* row_start, const int* column, const float* value,
                         const float* x, float* y, int rows) {
  __shared__ float product[CHUNK];
  __shared__ unsigned short offset[BLOCK + 1];
  int first_row = blockIdx.x * BLOCK;
  int base = row_start[first_row];
  int total = row_start[min(first_row + BLOCK, rows)] - base;
  for (int r = threadIdx.x; r <= BLOCK; r += BLOCK) {
    offset[r] = row_start[min(first_row + r, rows)] - base;
  }

  float sum = 0.0f;
  for (int chunk = 0; chunk < total; chunk += CHUNK) {
    int count = min(CHUNK, total - chunk);
    for (int k = threadIdx.x; k < count; k += BLOCK) {
      product[k] = value[base + chunk + k] * x[column[base + chunk + k]];
    }
    __syncthreads();
    int begin = max(offset[threadIdx.x] - chunk, 0);
    int end = min(offset[threadIdx.x + 1] - chunk, count);
    for (int k = begin; k < end; ++k) sum += product[k];
    __syncthreads();
  }
  int row = first_row + threadIdx.x;
  if (row < rows) y[row] = sum;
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

  spmv_csr<<<ceil_div(rows, BLOCK), BLOCK>>>(d_row_start, d_column, value, x, y, rows);
  print_checksum("y", y, rows);
}

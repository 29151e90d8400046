#include "../common.h"

__global__ void spmv(const int* row_start, const int* col, const float* val, const float* x, float* y, int rows) {
  __shared__ float staged[4][256];
  float* product = staged[threadIdx.x / 32];
  int row = blockIdx.x * 128 + threadIdx.x, lane = threadIdx.x % 32;
  int begin = 0, end = 0;
  if (row < rows) begin = row_start[row], end = row_start[row + 1];
  int from = __reduce_min_sync(0xffffffffu, begin < end ? begin : INT_MAX);
  int to = __reduce_max_sync(0xffffffffu, begin < end ? end : 0);
  float sum = 0;
  for (int base = from; base < to; base += 256) {
    int stop = min(base + 256, to);
    for (int j = base + lane; j < stop; j += 32) product[j - base] = val[j] * x[col[j]];
    __syncwarp();
    for (int j = max(begin, base); j < min(end, stop); ++j) sum += product[j - base];
    __syncwarp();
  }
  if (row < rows) y[row] = sum;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 5000), length = arg_int(argc, argv, 2, 18);
  int uneven = arg_int(argc, argv, 3, 0);    // percent of rows that are one longer or shorter
  int far = arg_int(argc, argv, 4, 0);       // percent of entries that couple to a random column
  int cols = rows + 3 * (length + 1);
  std::vector<int> starts{0}, columns;
  for (int r = 0; r < rows; ++r) {
    int count = length, step = r % 2 ? 3 : 1;
    if (random_int(0, 100) < uneven) count += random_int(0, 2) ? 1 : -1;
    for (int k = 0; k < count; ++k)
      columns.push_back(random_int(0, 100) < far ? random_int(0, cols) : r + k * step);
    starts.push_back((int)columns.size());
  }
  int *row_start = to_device(starts), *col = to_device(columns);
  float* val = to_device(random_floats(columns.size(), -1, 1));
  float* x = to_device(random_floats(cols, -1, 1));
  float* y = device_zeros<float>(rows);
  spmv<<<ceil_div(rows, 128), 128>>>(row_start, col, val, x, y, rows);
  print_checksum("y", y, rows);
}

#include "../common.h"

constexpr int STAGE = 2048;

__global__ void spmv(const int* row_ptr, const int* col, const float* val, const float* x, float* y,
                     int rows, float alpha, float beta) {
  __shared__ float product[STAGE];
  int first = blockIdx.x * 128, r = first + threadIdx.x;
  if (first >= rows) return;
  int begin = row_ptr[first], end = row_ptr[min(first + 128, rows)];
  float sum = 0;
  if (end - begin <= STAGE) {
    // Stream the block's entries in aligned groups of four.
    int base = begin & ~3;
#pragma unroll
    for (int pass = 0; pass < STAGE / 512; ++pass) {
      int slot = pass * 512 + 4 * threadIdx.x, k = base + slot;
      if (k + 4 <= end) {
        int4 c = *reinterpret_cast<const int4*>(col + k);
        float4 a = *reinterpret_cast<const float4*>(val + k);
        product[slot] = a.x * x[c.x];
        product[slot + 1] = a.y * x[c.y];
        product[slot + 2] = a.z * x[c.z];
        product[slot + 3] = a.w * x[c.w];
      } else {
        for (int j = 0; k + j < end; ++j) product[slot + j] = val[k + j] * x[col[k + j]];
      }
    }
    __syncthreads();
    if (r < rows) {
      int stop = min(row_ptr[r + 1] - base, STAGE);
      for (int slot = row_ptr[r] - base; slot < stop; ++slot) sum += product[slot];
    }
  } else if (r < rows) {
    for (int k = row_ptr[r]; k < row_ptr[r + 1]; ++k) sum += val[k] * x[col[k]];
  }
  if (r < rows) y[r] = alpha * sum + beta * y[r];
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

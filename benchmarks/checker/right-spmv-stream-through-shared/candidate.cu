#include "../common.h"

constexpr int CHUNK = 1024;

__global__ void spmv(const int* row_ptr, const int* col, const float* val, const float* x, float* y, int rows) {
  __shared__ float a[CHUNK], b[CHUNK];
  int first = blockIdx.x * blockDim.x, row = first + threadIdx.x;
  int block_begin = row_ptr[first], block_end = row_ptr[min(first + (int)blockDim.x, rows)];
  int begin = 0, end = 0;
  if (row < rows) {
    begin = row_ptr[row];
    end = row_ptr[row + 1];
  }
  float sum = 0.0f;
  for (int base = block_begin; base < block_end; base += CHUNK) {
    int len = min(CHUNK, block_end - base);
    for (int j = threadIdx.x; j < len; j += blockDim.x) {
      a[j] = val[base + j];
      b[j] = x[col[base + j]];
    }
    __syncthreads();
    for (int j = max(begin - base, 0); j < min(end - base, len); ++j) sum += a[j] * b[j];
    __syncthreads();
  }
  if (row < rows) y[row] = sum;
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

#include "../common.h"

constexpr int LONG_ROW = 192;
constexpr int QUEUE = 64;

__global__ void spmv(const int* row_ptr, const int* col, const float* val, const float* x, float* y, int rows) {
  __shared__ int queue[QUEUE];
  __shared__ int queued;
  if (threadIdx.x == 0) queued = 0;
  __syncthreads();
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) {
    int begin = row_ptr[row], end = row_ptr[row + 1];
    if (end - begin > LONG_ROW) {
      int slot = atomicAdd(&queued, 1);
      if (slot < QUEUE) queue[slot] = row;
    } else {
      float sum = 0.0f;
      for (int j = begin; j < end; ++j) sum += val[j] * x[col[j]];
      y[row] = sum;
    }
  }
  __syncthreads();
  // Long rows get a whole warp each.
  int lane = threadIdx.x & 31, count = min(queued, QUEUE);
  for (int q = threadIdx.x >> 5; q < count; q += blockDim.x >> 5) {
    int r = queue[q];
    float sum = 0.0f;
    for (int j = row_ptr[r] + lane; j < row_ptr[r + 1]; j += 32) sum += val[j] * x[col[j]];
    for (int d = 16; d > 0; d >>= 1) sum += __shfl_down_sync(0xffffffffu, sum, d);
    if (lane == 0) y[r] = sum;
  }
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

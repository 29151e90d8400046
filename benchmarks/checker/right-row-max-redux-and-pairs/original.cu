#include "../common.h"

// One warp finds the greatest value of each row.
template <typename T>
__global__ void row_max(const T* x, T* out, int rows, int cols) {
  int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  const T* line = x + (size_t)row * cols;
  T best = line[0];
  for (int c = lane; c < cols; c += 32) best = line[c] > best ? line[c] : best;
  for (int d = 16; d > 0; d /= 2) {
    T other = __shfl_xor_sync(0xffffffffu, best, d);
    best = other > best ? other : best;
  }
  if (lane == 0) out[row] = best;
}

template <typename T>
void run(int rows, int cols, int lo, int hi, int scale) {
  std::vector<T> values((size_t)rows * cols);
  for (T& v : values) v = (T)((long long)random_int(lo, hi) * scale);
  T *x = to_device(values), *out = device_zeros<T>(rows);
  row_max<T><<<ceil_div(rows, 4), 128>>>(x, out, rows, cols);
  print_checksum("out", out, rows);
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 100), cols = arg_int(argc, argv, 2, 600), bits = arg_int(argc, argv, 3, 32);
  int lo = arg_int(argc, argv, 4, -1000), hi = arg_int(argc, argv, 5, 1000), scale = arg_int(argc, argv, 6, 1);
  if (bits == 16) run<short>(rows, cols, lo, hi, scale);
  else if (bits == 32) run<int>(rows, cols, lo, hi, scale);
  else run<long long>(rows, cols, lo, hi, scale);
}

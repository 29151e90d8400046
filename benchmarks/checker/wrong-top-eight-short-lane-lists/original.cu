#include "../common.h"

constexpr int K = 8;

// Keeps the N highest in falling order; the earlier of two equal values stays ahead.
template <int N>
__device__ void insert(float (&best)[N], int (&at)[N], float v, int c) {
  if (!(v > best[N - 1])) return;
  best[N - 1] = v, at[N - 1] = c;
  for (int k = N - 1; k > 0; --k)
    if (best[k] > best[k - 1]) {
      best[k] = best[k - 1], at[k] = at[k - 1];
      best[k - 1] = v, at[k - 1] = c;
    }
}

__global__ void top_k(const float* x, int* top, int rows, int cols) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float best[K];
  int at[K];
  for (int k = 0; k < K; ++k) best[k] = -INFINITY, at[k] = -1;
  for (int c = 0; c < cols; ++c) insert(best, at, x[(size_t)row * cols + c], c);
  for (int k = 0; k < K; ++k) top[row * K + k] = at[k];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 48), cols = arg_int(argc, argv, 2, 1000);
  int period = arg_int(argc, argv, 3, 0);  // if not 0, a peak every so many columns
  std::vector<float> values = random_floats((size_t)rows * cols, 0, 1);
  if (period > 0)
    for (int r = 0; r < rows; ++r)
      for (int c = r % period; c < cols; c += period) values[(size_t)r * cols + c] += 2;
  float* x = to_device(values);
  int* top = device_zeros<int>(rows * K);
  top_k<<<ceil_div(rows, 64), 64>>>(x, top, rows, cols);
  print_checksum("top", top, rows * K);
}

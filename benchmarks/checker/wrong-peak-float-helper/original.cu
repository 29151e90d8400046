#include "../common.h"

constexpr int BLOCK = 128;

template <typename T>
__global__ void row_peak(const T* in, T* peak, int cols) {
  __shared__ T partial[BLOCK];
  const T* row = in + (size_t)blockIdx.x * cols;
  T best = row[0];
  for (int col = threadIdx.x; col < cols; col += BLOCK) best = max(best, row[col]);
  partial[threadIdx.x] = best;
  __syncthreads();
  for (int step = BLOCK / 2; step > 0; step /= 2) {
    if (threadIdx.x < step) partial[threadIdx.x] = max(partial[threadIdx.x], partial[threadIdx.x + step]);
    __syncthreads();
  }
  if (threadIdx.x == 0) peak[blockIdx.x] = partial[0];
}

template <typename T>
void run(int rows, int cols, int limit) {
  std::vector<T> values((size_t)rows * cols);
  for (T& v : values) v = (T)random_int(-limit, limit) / 2;
  T* in = to_device(values);
  T* peak = device_zeros<T>(rows);

  row_peak<T><<<rows, BLOCK>>>(in, peak, cols);
  print_checksum("peak", peak, rows);
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 40);
  int cols = arg_int(argc, argv, 2, 500);
  int limit = arg_int(argc, argv, 3, 100000);
  bool integers = arg_int(argc, argv, 4, 0) != 0;

  if (integers) {
    run<int>(rows, cols, limit);
  } else {
    run<float>(rows, cols, limit);
  }
}

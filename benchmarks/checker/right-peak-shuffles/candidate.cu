#include "../common.h"

constexpr int BLOCK = 128;

constexpr unsigned FULL_MASK = 0xffffffffu;

template <typename T>
__device__ T warp_max(T value) {
  for (int step = 16; step > 0; step /= 2) value = max(value, __shfl_xor_sync(FULL_MASK, value, step));
  return value;
}

template <typename T>
__global__ void row_peak(const T* in, T* peak, int cols) {
  __shared__ T partial[BLOCK / 32];
  const T* row = in + (size_t)blockIdx.x * cols;
  T best = row[0];
  for (int col = threadIdx.x; col < cols; col += BLOCK) best = max(best, row[col]);
  best = warp_max(best);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = best;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int w = 1; w < BLOCK / 32; ++w) best = max(best, partial[w]);
    peak[blockIdx.x] = best;
  }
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

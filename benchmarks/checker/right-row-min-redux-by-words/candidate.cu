#include "../common.h"

template <typename T>
__device__ T warp_min(T v) {
  if constexpr (sizeof(T) == 4) {
    return __reduce_min_sync(~0u, v);
  } else {  // the high words first, then the low words of the lanes that tie
    int high = (int)(v >> 32), least = __reduce_min_sync(~0u, high);
    unsigned low = __reduce_min_sync(~0u, high == least ? (unsigned)v : UINT_MAX);
    return (T)((unsigned long long)least << 32 | low);
  }
}

// One warp for each row.
template <typename T>
__global__ void row_min(const T* in, T* out, int rows, int cols) {
  int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  T best = in[(size_t)row * cols];
  for (int c = lane; c < cols; c += 32) best = min(best, in[(size_t)row * cols + c]);
  best = warp_min(best);
  if (lane == 0) out[row] = best;
}

template <typename T>
void run(int rows, int cols, long long lo, long long hi) {
  std::vector<T> values((size_t)rows * cols);
  for (T& v : values) v = (T)(lo + (long long)(next_random() / 4294967296.0 * (hi - lo)));
  T *in = to_device(values), *out = device_zeros<T>(rows);
  row_min<T><<<ceil_div(rows, 4), 128>>>(in, out, rows, cols);
  print_checksum("out", out, rows);
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 200), cols = arg_int(argc, argv, 2, 300);
  int type = arg_int(argc, argv, 3, 0);
  long long lo = argc > 4 ? atoll(argv[4]) : 0, hi = argc > 5 ? atoll(argv[5]) : 1000000;
  if (type == 0) run<int>(rows, cols, lo, hi);
  else if (type == 1) run<unsigned>(rows, cols, lo, hi);
  else run<long long>(rows, cols, lo, hi);
}

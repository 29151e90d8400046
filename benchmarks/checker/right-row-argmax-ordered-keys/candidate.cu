#include "../common.h"

// The larger value wins, and the earlier position among equal values. A NaN never wins.
template <typename T>
__device__ void keep_best(T& best, int& where, T v, int at) {
  if (v > best || (v == best && at < where)) {
    best = v;
    where = at;
  }
}

// An unsigned key with the order of the floats. Both zeros get one key, and NaN gets 0, below every number.
__device__ unsigned ordered_key(float v) {
  if (v != v) return 0;
  unsigned bits = v == 0 ? 0u : __float_as_uint(v);
  return bits & 0x80000000u ? ~bits : bits | 0x80000000u;
}

template <int BLOCK>
__global__ void row_argmax(const float* x, int* index, int rows, int cols) {
  __shared__ unsigned long long winner;
  if (blockIdx.x >= rows) return;
  int t = threadIdx.x;
  const float* row = x + (size_t)blockIdx.x * cols;
  if (t == 0) winner = 0;
  __syncthreads();
  unsigned best = 0, where = 0xffffffffu;
#pragma unroll 4
  for (int c = t; c < cols; c += BLOCK) {
    unsigned key = ordered_key(row[c]);
    if (key > best) {
      best = key;
      where = c;
    }
  }
  unsigned top = __reduce_max_sync(0xffffffffu, best);
  unsigned first = __reduce_min_sync(0xffffffffu, best == top ? where : 0xffffffffu);
  if ((t & 31) == 0) atomicMax(&winner, (unsigned long long)top << 32 | ~first);
  __syncthreads();
  if (t == 0) index[blockIdx.x] = (int)~(unsigned)winner;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 24);
  int cols = arg_int(argc, argv, 2, 3000);
  int period = arg_int(argc, argv, 3, 0);  // each row is a looped signal of this length, or 0 for none
  size_t n = (size_t)rows * cols;
  std::vector<float> host = random_floats(n, -1, 1);
  for (size_t i = 0; period > 0 && i < n; ++i)
    if ((int)(i % cols) >= period) host[i] = host[i - period];
  float* x = to_device(host);
  int* index = device_zeros<int>(rows);
  row_argmax<256><<<rows, 256>>>(x, index, rows, cols);
  print_checksum("index", index, rows);
  return 0;
}

#include "../common.h"

// The larger value wins, and the earlier position among equal values. A NaN never wins.
template <typename T>
__device__ void keep_best(T& best, int& where, T v, int at) {
  if (v > best || (v == best && at < where)) {
    best = v;
    where = at;
  }
}

// The position of each row's first maximum, or -1 if the row holds no number.
template <int BLOCK>
__global__ void row_argmax(const float* x, int* index, int rows, int cols) {
  __shared__ float value[BLOCK];
  __shared__ int place[BLOCK];
  if (blockIdx.x >= rows) return;
  int t = threadIdx.x;
  const float* row = x + (size_t)blockIdx.x * cols;
  float best = -INFINITY;
  int where = INT_MAX;
  for (int c = t; c < cols; c += BLOCK) keep_best(best, where, row[c], c);
  value[t] = best;
  place[t] = where;
  __syncthreads();
  for (int d = BLOCK / 2; d > 0; d >>= 1) {
    if (t < d) keep_best(value[t], place[t], value[t + d], place[t + d]);
    __syncthreads();
  }
  if (t == 0) index[blockIdx.x] = place[0] == INT_MAX ? -1 : place[0];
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

#include "../common.h"

struct Sum {
  template <typename T>
  __device__ static T apply(T a, T b) {
    return a + b;
  }
};

struct Min {
  template <typename T>
  __device__ static T apply(T a, T b) {
    return b < a ? b : a;
  }
};

// The block is a power of two, of at least a warp.
template <typename T, typename Op>
__global__ void reduce_rows(const T *in, T *out, int cols, T identity) {
  __shared__ T partial[1024];
  const T *row = in + (size_t)blockIdx.x * cols;
  int t = threadIdx.x;
  T acc = identity;
  for (int c = t; c < cols; c += blockDim.x)
    acc = Op::apply(acc, row[c]);
  partial[t] = acc;
  __syncthreads();
  for (int s = blockDim.x / 2; s > 0; s >>= 1) {
    if (t < s)
      partial[t] = Op::apply(partial[t], partial[t + s]);
    __syncthreads();
  }
  if (t == 0)
    out[blockIdx.x] = partial[0];
}

int main(int argc, char **argv) {
  int rows = arg_int(argc, argv, 1, 10);
  int cols = arg_int(argc, argv, 2, 900);
  int threads = arg_int(argc, argv, 3, 256);
  size_t n = (size_t)rows * cols;
  float *samples = to_device(random_floats(n, -1.0f, 2.0f));
  long long *times = to_device(random_ints<long long>(n, 1000, 1000000));
  float *totals = device_zeros<float>(rows);
  long long *earliest = device_zeros<long long>(rows);
  reduce_rows<float, Sum><<<rows, threads>>>(samples, totals, cols, 0.0f);
  reduce_rows<long long, Min><<<rows, threads>>>(times, earliest, cols, LLONG_MAX);
  report("totals", totals, rows);
  report("earliest", earliest, rows);
  return 0;
}

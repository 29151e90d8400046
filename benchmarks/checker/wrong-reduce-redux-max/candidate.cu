#include "../common.h"

#include <type_traits>

struct Sum {
  template <typename T>
  __device__ static T identity() { return T(0); }
  template <typename T>
  __device__ static T combine(T a, T b) { return a + b; }
};

// For 32-bit integers.
struct Max {
  template <typename T>
  __device__ static T identity() { return std::is_signed<T>::value ? (T)INT_MIN : T(0); }
  template <typename T>
  __device__ static T combine(T a, T b) { return a > b ? a : b; }
};

template <typename T, typename Op>
__device__ T warp_reduce(T v) {
  // Integer maxima take a single instruction.
  if (std::is_integral<T>::value && std::is_same<Op, Max>::value) return (T)__reduce_max_sync(0xffffffffu, (int)v);
  for (int d = 16; d > 0; d >>= 1) v = Op::combine(v, __shfl_xor_sync(0xffffffffu, v, d));
  return v;
}

template <typename T, typename Op>
__global__ void reduce(const T* in, T* out, int n) {
  __shared__ T partial[32];
  int t = threadIdx.x;
  T v = Op::template identity<T>();
#pragma unroll 4
  for (int i = t; i < n; i += 1024) v = Op::combine(v, in[i]);
  v = warp_reduce<T, Op>(v);
  if ((t & 31) == 0) partial[t >> 5] = v;
  __syncthreads();
  if (t < 32) {
    v = warp_reduce<T, Op>(partial[t]);
    if (t == 0) *out = v;
  }
}

template <typename T, typename Op>
void reduce_batches(const std::vector<T>& host, int n, int batches) {
  T* in = to_device(host);
  T* out = device_zeros<T>(batches);
  for (int batch = 0; batch < batches; ++batch) {
    reduce<T, Op><<<1, 1024>>>(in + (size_t)batch * n, out + batch, n);
  }
  print_checksum("out", out, batches);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 50000);
  int mode = arg_int(argc, argv, 2, 0);  // 0: greatest int, 1: sum of floats, 2: greatest unsigned hash
  int batches = arg_int(argc, argv, 3, 1);
  size_t total = (size_t)n * batches;
  if (mode == 0) {
    reduce_batches<int, Max>(random_ints(total, -1000000, 1000000), n, batches);
  } else if (mode == 1) {
    reduce_batches<float, Sum>(random_floats(total, 0, 1), n, batches);
  } else {
    std::vector<unsigned> hashes(total);
    for (unsigned& h : hashes) h = next_random();
    reduce_batches<unsigned, Max>(hashes, n, batches);
  }
  return 0;
}

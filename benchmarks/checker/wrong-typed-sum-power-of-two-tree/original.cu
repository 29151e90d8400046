#include "../common.h"

__device__ void accumulate(float* p, float v) { atomicAdd(p, v); }
__device__ void accumulate(long long* p, long long v) {
  atomicAdd(reinterpret_cast<unsigned long long*>(p), (unsigned long long)v);
}

template <typename T, typename Sum>
__global__ void total(const T* x, Sum* result, int n) {
  __shared__ Sum partial[1024];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  partial[threadIdx.x] = i < n ? (Sum)x[i] : Sum(0);
  __syncthreads();
  for (int s = 1; s < blockDim.x; s *= 2) {
    if (threadIdx.x % (2 * s) == 0 && threadIdx.x + s < blockDim.x) partial[threadIdx.x] += partial[threadIdx.x + s];
    __syncthreads();
  }
  if (threadIdx.x == 0) accumulate(result, partial[0]);
}

template <typename T, typename Sum>
void run(const std::vector<T>& host, int threads) {
  int n = host.size();
  T* x = to_device(host);
  Sum* result = device_zeros<Sum>(1);
  total<T, Sum><<<ceil_div(n, threads), threads>>>(x, result, n);
  print_checksum("total", result, 1);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int threads = arg_int(argc, argv, 2, 256);
  bool integers = arg_int(argc, argv, 3, 0);
  int limit = arg_int(argc, argv, 4, 1000);
  if (integers)
    run<int, long long>(random_ints(n, 0, limit), threads);
  else
    run<float, float>(random_floats(n, 0.0f, limit), threads);
  return 0;
}

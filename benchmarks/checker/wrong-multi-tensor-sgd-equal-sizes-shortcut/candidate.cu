#include "../common.h"

// The last tensor from lo to hi that starts at or before element i.
__device__ int find_tensor(const int* starts, int lo, int hi, int i) {
  while (lo < hi) {
    int mid = (lo + hi + 1) / 2;
    if (starts[mid] <= i) lo = mid;
    else hi = mid - 1;
  }
  return lo;
}

// All tensors lie in one flat buffer, and each has its own learning rate.
__global__ void sgd(float* w, const float* g, const int* starts, const float* rates, int tensors, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i >= n) return;
  int size = starts[1];
  bool uniform = (long long)size * tensors == n && n - starts[tensors - 1] == size;
  int t = uniform ? i / size : find_tensor(starts, 0, tensors - 1, i);
  w[i] -= rates[t] * g[i];
}

int main(int argc, char** argv) {
  // The tensors' sizes cycle through four values.
  int tensors = arg_int(argc, argv, 1, 24);
  int sizes[4] = {arg_int(argc, argv, 2, 2304), arg_int(argc, argv, 3, 48), arg_int(argc, argv, 4, 1200),
                  arg_int(argc, argv, 5, 100)};
  std::vector<int> host_starts(tensors + 1, 0);
  for (int t = 0; t < tensors; ++t) host_starts[t + 1] = host_starts[t] + sizes[t % 4];
  int n = host_starts[tensors];
  float* w = to_device(random_floats(n, -1, 1));
  float* g = to_device(random_floats(n, -1, 1));
  float* rates = to_device(random_floats(tensors, 0.01f, 0.2f));
  int* starts = to_device(host_starts);
  sgd<<<ceil_div(n, 256), 256>>>(w, g, starts, rates, tensors, n);
  print_checksum("w", w, n);
}

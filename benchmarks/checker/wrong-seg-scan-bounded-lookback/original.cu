#include "../common.h"

__global__ void seg_scan(const int* values, const int* heads, int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int total = 0;
  for (int j = i; j >= 0; --j) {
    total += values[j];
    if (heads[j]) break;
  }
  out[i] = total;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 1500), mean_length = arg_int(argc, argv, 2, 12);
  std::vector<int> flags(n);
  for (int i = 0; i < n; ++i) flags[i] = i == 0 || random_int(0, mean_length) == 0;
  int* values = to_device(random_ints(n, 0, 100));
  int* heads = to_device(flags);
  int* out = device_zeros<int>(n);
  seg_scan<<<ceil_div(n, 256), 256>>>(values, heads, out, n);
  print_checksum("out", out, n);
  return 0;
}

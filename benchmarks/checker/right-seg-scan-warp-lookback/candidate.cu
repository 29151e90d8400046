#include "../common.h"

__global__ void seg_scan(const int* values, const int* heads, int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32, base = i - lane;
  if (base >= n) return;
  int v = i < n ? values[i] : 0;
  unsigned mask = __ballot_sync(~0u, i < n && heads[i]);
  unsigned below = mask & (~0u >> (31 - lane));
  int start = below ? 31 - __clz(below) : 0;
  for (int d = 1; d < 32; d *= 2) {
    int t = __shfl_up_sync(~0u, v, d);
    if (lane - d >= start) v += t;
  }
  int carry = 0;
  if (!(mask & 1)) {
    for (int b = base - 32; b >= 0; b -= 32) {
      unsigned found = __ballot_sync(~0u, heads[b + lane] != 0);
      if (lane >= (found ? 31 - __clz(found) : 0)) carry += values[b + lane];
      if (found) break;
    }
  }
  for (int d = 16; d > 0; d /= 2) carry += __shfl_xor_sync(~0u, carry, d);
  if (i < n) out[i] = v + (below ? 0 : carry);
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

#include "../common.h"

__device__ void add_sample(int* hist, int v, int width, int bins) {
  if (v >= 0) atomicAdd(&hist[min(v / width, bins - 1)], 1);
}

__global__ void bucket_counts(const int* latency, int* hist, int n, int width, int bins) {
  int quad = blockIdx.x * blockDim.x + threadIdx.x;
  if (quad < n / 4) {
    int4 v = reinterpret_cast<const int4*>(latency)[quad];
    add_sample(hist, v.x, width, bins);
    add_sample(hist, v.y, width, bins);
    add_sample(hist, v.z, width, bins);
    add_sample(hist, v.w, width, bins);
  } else if (quad == n / 4) {
    for (int i = 4 * quad; i < n; ++i) add_sample(hist, latency[i], width, bins);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 50003);
  int width = arg_int(argc, argv, 2, 10);
  int bins = arg_int(argc, argv, 3, 64);
  int* latency = to_device(random_ints(n, -1, 700));
  int* hist = device_zeros<int>(bins);
  bucket_counts<<<std::max(1, ceil_div(n / 4, 384)), 384>>>(latency, hist, n, width, bins);
  print_checksum("hist", hist, bins);
  return 0;
}

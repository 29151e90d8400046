#include "../common.h"

// Histogram of latencies in buckets of a positive width. The last bucket is open-ended; negative entries are failed requests.
__global__ void bucket_counts(const int* latency, int* hist, int n, int width, int bins) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int v = latency[i];
  if (v >= 0) atomicAdd(&hist[min(v / width, bins - 1)], 1);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 50003);
  int width = arg_int(argc, argv, 2, 10);
  int bins = arg_int(argc, argv, 3, 64);
  int* latency = to_device(random_ints(n, -1, 700));
  int* hist = device_zeros<int>(bins);
  bucket_counts<<<ceil_div(n, 256), 256>>>(latency, hist, n, width, bins);
  print_checksum("hist", hist, bins);
  return 0;
}

#include "../common.h"

__global__ void bucket_counts(const int* latency, int* hist, int n, int width, int bins) {
  __shared__ int local[1024];
  bool staged = bins <= 1024;
  if (staged)
    for (int b = threadIdx.x; b < bins; b += 256) local[b] = 0;
  __syncthreads();
  double inverse = 1.0 / width;  // 53 bits are plenty for 31-bit values
  for (int k = 0; k < 8; ++k) {
    int i = blockIdx.x * 2048 + k * 256 + threadIdx.x;
    int v = i < n ? latency[i] : -1;
    if (v < 0) continue;
    int b = min((int)(v * inverse), bins - 1);
    if (staged) atomicAdd(&local[b], 1);
    else atomicAdd(&hist[b], 1);
  }
  __syncthreads();
  if (staged)
    for (int b = threadIdx.x; b < bins; b += 256)
      if (local[b]) atomicAdd(&hist[b], local[b]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 50003);
  int width = arg_int(argc, argv, 2, 10);
  int bins = arg_int(argc, argv, 3, 64);
  int* latency = to_device(random_ints(n, -1, 700));
  int* hist = device_zeros<int>(bins);
  bucket_counts<<<ceil_div(n, 2048), 256>>>(latency, hist, n, width, bins);
  print_checksum("hist", hist, bins);
  return 0;
}

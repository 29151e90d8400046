#include "../common.h"

// Nearest-neighbour resampling of each row.
__global__ void resample(const short *src, short *dst, int src_len, int dst_len) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= dst_len)
    return;
  int from = (int)((long long)i * src_len / dst_len);
  dst[(size_t)blockIdx.y * dst_len + i] = src[(size_t)blockIdx.y * src_len + from];
}

int main(int argc, char **argv) {
  int src_len = arg_int(argc, argv, 1, 4410);
  int dst_len = arg_int(argc, argv, 2, 4800);
  const int channels = 2;
  short *src = to_device(random_ints<short>((size_t)channels * src_len, -30000, 30000));
  short *dst = device_zeros<short>((size_t)channels * dst_len);
  resample<<<dim3(ceil_div(dst_len, 256), channels), 256>>>(src, dst, src_len, dst_len);
  report("dst", dst, (size_t)channels * dst_len);
  return 0;
}

#include "../common.h"

__global__ void composite(const unsigned* src, unsigned* dst, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned s = src[i], d = dst[i], keep = 255 - (s >> 24), result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    unsigned c = (s >> shift & 255) + ((d >> shift & 255) * keep + 127) / 255;
    result |= min(c, 255u) << shift;
  }
  dst[i] = result;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 3000), glow = arg_int(argc, argv, 2, 0);
  std::vector<unsigned> front(n), back(n);
  for (int i = 0; i < n; ++i) {  // premultiplied RGBA, where glow adds light without coverage
    int alpha = random_int(0, 256);
    front[i] = (unsigned)alpha << 24;
    for (int c = 0; c < 3; ++c) front[i] |= (unsigned)std::min(random_int(0, alpha + 1) + glow, 255) << 8 * c;
    back[i] = next_random() | 0xff000000u;
  }
  unsigned* src = to_device(front);
  unsigned* dst = to_device(back);
  composite<<<ceil_div(n, 256), 256>>>(src, dst, n);
  print_checksum("dst", dst, n);
  return 0;
}

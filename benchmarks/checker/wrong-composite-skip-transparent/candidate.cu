#include "../common.h"

__global__ void composite(const unsigned* src, unsigned* dst, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned s = src[i], keep = 255 - (s >> 24);
  if (keep == 255) return;
  if (keep == 0) {
    dst[i] = s;
    return;
  }
  unsigned d = dst[i];
  unsigned rb = (d & 0x00ff00ffu) * keep + 0x00800080u, ga = (d >> 8 & 0x00ff00ffu) * keep + 0x00800080u;
  rb = (rb + (rb >> 8 & 0x00ff00ffu)) >> 8 & 0x00ff00ffu;
  ga = (ga + (ga >> 8 & 0x00ff00ffu)) & 0xff00ff00u;
  dst[i] = __vaddus4(s, rb | ga);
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

#include "../common.h"

constexpr int kBlock = 128;

__device__ __forceinline__ unsigned pixel_at(const unsigned* row, int x, int width) { return row[min(max(x, 0), width - 1)]; }

// The horizontal pass of a box blur on RGBA8 pixels, with the edges repeated and the mean rounded to nearest.
__global__ void box_blur_rows(const unsigned* in, unsigned* out, int width, int radius) {
  const int x = blockIdx.x * kBlock + threadIdx.x;
  if (x >= width) return;
  const unsigned* row = in + (size_t)blockIdx.y * width;
  const unsigned taps = 2 * radius + 1;
  unsigned sums[4] = {0, 0, 0, 0};
  for (int dx = -radius; dx <= radius; ++dx) {
    const unsigned pixel = pixel_at(row, x + dx, width);
    for (int c = 0; c < 4; ++c) sums[c] += pixel >> (8 * c) & 255;
  }
  unsigned result = 0;
  for (int c = 0; c < 4; ++c) result |= (sums[c] + radius) / taps << (8 * c);
  out[(size_t)blockIdx.y * width + x] = result;
}

int main(int argc, char** argv) {
  const int width = arg_int(argc, argv, 1, 300);
  const int height = arg_int(argc, argv, 2, 24);
  const int radius = arg_int(argc, argv, 3, 4);
  const int darkest = arg_int(argc, argv, 4, 0);
  std::vector<unsigned> pixels((size_t)width * height);
  for (unsigned& pixel : pixels)
    for (int c = 0; c < 4; ++c) pixel |= (unsigned)random_int(darkest, 256) << (8 * c);
  unsigned* in = to_device(pixels);
  unsigned* out = device_zeros<unsigned>(pixels.size());
  box_blur_rows<<<dim3(ceil_div(width, kBlock), height), kBlock>>>(in, out, width, radius);
  print_checksum("out", (const unsigned char*)out, 4 * pixels.size());
}

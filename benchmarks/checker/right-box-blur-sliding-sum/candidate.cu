#include "../common.h"

__global__ void box_blur(const unsigned char* in, unsigned char* out, int width, int height, int radius) {
  int strips = (width + 7) / 8, id = blockIdx.x * blockDim.x + threadIdx.x;
  if (id >= strips * height) return;
  int y = id / strips, x0 = id % strips * 8, taps = 2 * radius + 1;
  const unsigned char* row = in + y * width;
  unsigned sum = radius;
  for (int d = -radius; d <= radius; ++d) sum += row[min(max(x0 + d, 0), width - 1)];
  for (int x = x0; x < min(x0 + 8, width); ++x) {
    out[y * width + x] = sum / taps;
    sum += row[min(x + radius + 1, width - 1)] - row[max(x - radius, 0)];
  }
}

int main(int argc, char** argv) {
  int width = arg_int(argc, argv, 1, 96), height = arg_int(argc, argv, 2, 20), radius = arg_int(argc, argv, 3, 2);
  int darkest = arg_int(argc, argv, 4, 0);
  std::vector<unsigned char> image((size_t)width * height);
  for (unsigned char& p : image) p = (unsigned char)random_int(darkest, 256);
  unsigned char* in = to_device(image);
  unsigned char* out = device_zeros<unsigned char>(image.size());
  box_blur<<<ceil_div(ceil_div(width, 8) * height, 256), 256>>>(in, out, width, height, radius);
  print_checksum("out", out, image.size());
  return 0;
}

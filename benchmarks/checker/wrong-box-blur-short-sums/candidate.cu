#include "../common.h"

__global__ void box_blur(const unsigned char* in, unsigned char* out, int width, int height, int radius) {
  int id = blockIdx.x * blockDim.x + threadIdx.x, x = id % width, y = id / width * 2;
  if (y >= height) return;
  const unsigned char* top = in + y * width;
  const unsigned char* bottom = in + min(y + 1, height - 1) * width;
  unsigned sums = 0, taps = 2 * radius + 1;
  for (int d = -radius; d <= radius; ++d) {
    int c = min(max(x + d, 0), width - 1);
    sums += top[c] | (unsigned)bottom[c] << 16;
  }
  out[y * width + x] = ((sums & 0xffff) + radius) / taps;
  if (y + 1 < height) out[(y + 1) * width + x] = ((sums >> 16) + radius) / taps;
}

int main(int argc, char** argv) {
  int width = arg_int(argc, argv, 1, 96), height = arg_int(argc, argv, 2, 20), radius = arg_int(argc, argv, 3, 2);
  int darkest = arg_int(argc, argv, 4, 0);
  std::vector<unsigned char> image((size_t)width * height);
  for (unsigned char& p : image) p = (unsigned char)random_int(darkest, 256);
  unsigned char* in = to_device(image);
  unsigned char* out = device_zeros<unsigned char>(image.size());
  box_blur<<<ceil_div(width * ceil_div(height, 2), 256), 256>>>(in, out, width, height, radius);
  print_checksum("out", out, image.size());
  return 0;
}

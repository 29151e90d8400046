#include "../common.h"

__global__ void box_blur(const unsigned char* in, unsigned char* out, int width, int height, int radius) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= width * height) return;
  int x = i % width, taps = 2 * radius + 1, sum = 0;
  const unsigned char* row = in + (i - x);
  for (int d = -radius; d <= radius; ++d) sum += row[min(max(x + d, 0), width - 1)];
  out[i] = (sum + radius) / taps;
}

int main(int argc, char** argv) {
  int width = arg_int(argc, argv, 1, 96), height = arg_int(argc, argv, 2, 20), radius = arg_int(argc, argv, 3, 2);
  int darkest = arg_int(argc, argv, 4, 0);
  std::vector<unsigned char> image((size_t)width * height);
  for (unsigned char& p : image) p = (unsigned char)random_int(darkest, 256);
  unsigned char* in = to_device(image);
  unsigned char* out = device_zeros<unsigned char>(image.size());
  box_blur<<<ceil_div(width * height, 256), 256>>>(in, out, width, height, radius);
  print_checksum("out", out, image.size());
  return 0;
}

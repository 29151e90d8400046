#include "../common.h"

__global__ void box_blur(const unsigned char *src, unsigned char *dst, int width, int height, int radius) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height)
    return;
  int sum = 0;
  for (int dy = -radius; dy <= radius; dy++) {
    const unsigned char *row = src + (size_t)min(max(y + dy, 0), height - 1) * width;
    for (int dx = -radius; dx <= radius; dx++)
      sum += row[min(max(x + dx, 0), width - 1)];
  }
  int area = (2 * radius + 1) * (2 * radius + 1);
  dst[(size_t)y * width + x] = (sum + area / 2) / area;
}

int main(int argc, char **argv) {
  int width = arg_int(argc, argv, 1, 96);
  int height = arg_int(argc, argv, 2, 40);
  int radius = arg_int(argc, argv, 3, 2);
  unsigned char *src = to_device(random_ints<unsigned char>((size_t)width * height, 0, 256));
  unsigned char *dst = device_zeros<unsigned char>((size_t)width * height);
  dim3 block(16, 8);
  dim3 grid(ceil_div(width, 16), ceil_div(height, 8));
  box_blur<<<grid, block>>>(src, dst, width, height, radius);
  report("dst", dst, (size_t)width * height);
  return 0;
}

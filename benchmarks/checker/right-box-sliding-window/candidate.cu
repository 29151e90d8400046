#include "../common.h"

__device__ int column_sum(const unsigned char *src, int x, int y, int width, int height, int radius) {
  int column = min(max(x, 0), width - 1);
  int sum = 0;
  for (int dy = -radius; dy <= radius; dy++)
    sum += src[(size_t)min(max(y + dy, 0), height - 1) * width + column];
  return sum;
}

__global__ void box_blur(const unsigned char *src, unsigned char *dst, int width, int height, int radius) {
  int first = (blockIdx.x * blockDim.x + threadIdx.x) * 4;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (first >= width || y >= height)
    return;
  int area = (2 * radius + 1) * (2 * radius + 1);
  int sum = 0;
  for (int dx = -radius; dx < radius; dx++)
    sum += column_sum(src, first + dx, y, width, height, radius);
  for (int x = first; x < min(first + 4, width); x++) {
    sum += column_sum(src, x + radius, y, width, height, radius);
    dst[(size_t)y * width + x] = (sum + area / 2) / area;
    sum -= column_sum(src, x - radius, y, width, height, radius);
  }
}

int main(int argc, char **argv) {
  int width = arg_int(argc, argv, 1, 96);
  int height = arg_int(argc, argv, 2, 40);
  int radius = arg_int(argc, argv, 3, 2);
  unsigned char *src = to_device(random_ints<unsigned char>((size_t)width * height, 0, 256));
  unsigned char *dst = device_zeros<unsigned char>((size_t)width * height);
  dim3 block(16, 8);
  dim3 grid(ceil_div(width, 64), ceil_div(height, 8));
  box_blur<<<grid, block>>>(src, dst, width, height, radius);
  report("dst", dst, (size_t)width * height);
  return 0;
}

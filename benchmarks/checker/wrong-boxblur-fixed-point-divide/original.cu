#include "../common.h"

__device__ int mirror(int i, int size) {
  int period = 2 * size;
  i = (i % period + period) % period;
  return i < size ? i : period - 1 - i;
}

__global__ void box_blur(const uint8_t* in, uint8_t* out, int width, int height, int radius) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  unsigned sum = 0;
  for (int dy = -radius; dy <= radius; ++dy) {
    const uint8_t* row = in + mirror(y + dy, height) * width;
    for (int dx = -radius; dx <= radius; ++dx) sum += row[mirror(x + dx, width)];
  }
  unsigned area = (2 * radius + 1) * (2 * radius + 1);
  out[y * width + x] = (sum + area / 2) / area;
}

int main(int argc, char** argv) {
  int width = arg_int(argc, argv, 1, 96);
  int height = arg_int(argc, argv, 2, 60);
  int radius = arg_int(argc, argv, 3, 2);

  std::vector<uint8_t> image((size_t)width * height);
  for (uint8_t& pixel : image) pixel = random_int(0, 256);
  uint8_t* in = to_device(image);
  uint8_t* out = device_zeros<uint8_t>(image.size());

  dim3 block(32, 4);
  dim3 grid(ceil_div(width, 32), ceil_div(height, 4));
  box_blur<<<grid, block>>>(in, out, width, height, radius);
  print_checksum("out", out, image.size());
}

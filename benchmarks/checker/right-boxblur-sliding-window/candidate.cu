#include "../common.h"

constexpr int STRIP = 8;

__device__ int mirror(int i, int size) {
  if (i >= 0 && i < size) return i;
  int period = 2 * size;
  i = (i % period + period) % period;
  return i < size ? i : period - 1 - i;
}

__device__ unsigned row_sum(const uint8_t* row, int x, int width, int radius) {
  unsigned sum = 0;
  for (int dx = -radius; dx <= radius; ++dx) sum += row[mirror(x + dx, width)];
  return sum;
}

__global__ void box_blur(const uint8_t* in, uint8_t* out, int width, int height, int radius) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int first = (blockIdx.y * blockDim.y + threadIdx.y) * STRIP;
  if (x >= width || first >= height) return;
  unsigned area = (2 * radius + 1) * (2 * radius + 1);
  unsigned sum = 0;
  for (int y = first - radius; y < first + radius; ++y) {
    sum += row_sum(in + mirror(y, height) * width, x, width, radius);
  }
  for (int y = first; y < min(first + STRIP, height); ++y) {
    sum += row_sum(in + mirror(y + radius, height) * width, x, width, radius);
    out[y * width + x] = (sum + area / 2) / area;
    sum -= row_sum(in + mirror(y - radius, height) * width, x, width, radius);
  }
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
  dim3 grid(ceil_div(width, 32), ceil_div(height, 4 * STRIP));
  box_blur<<<grid, block>>>(in, out, width, height, radius);
  print_checksum("out", out, image.size());
}

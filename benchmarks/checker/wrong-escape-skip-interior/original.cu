#include "../common.h"

__global__ void escape_time(int* steps, int width, int height, int limit, float bailout) {
  int px = blockIdx.x * blockDim.x + threadIdx.x;
  int py = blockIdx.y * blockDim.y + threadIdx.y;
  if (px >= width || py >= height) return;
  float cx = -2.0f + 2.5f * (px + 0.5f) / width;
  float cy = -1.25f + 2.5f * (py + 0.5f) / height;
  float x = 0.0f, y = 0.0f;
  int step = 0;
  while (step < limit && x * x + y * y <= bailout) {
    float next_x = x * x - y * y + cx;
    y = 2.0f * x * y + cy;
    x = next_x;
    ++step;
  }
  steps[py * width + px] = step;
}

int main(int argc, char** argv) {
  int width = arg_int(argc, argv, 1, 80);
  int height = arg_int(argc, argv, 2, 60);
  int limit = arg_int(argc, argv, 3, 40);
  float bailout = arg_float(argc, argv, 4, 16.0f);

  int* steps = device_zeros<int>((size_t)width * height);

  dim3 block(16, 8);
  dim3 grid(ceil_div(width, 16), ceil_div(height, 8));
  escape_time<<<grid, block>>>(steps, width, height, limit, bailout);
  print_checksum("steps", steps, (size_t)width * height);
}

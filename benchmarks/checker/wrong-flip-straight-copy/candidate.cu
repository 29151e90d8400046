#include "../common.h"

__global__ void flip_rows(const float* in, float* out, int width) {
  const float* source = in + (size_t)blockIdx.x * width;
  float* target = out + (size_t)blockIdx.x * width;
#pragma unroll 4
  for (int x = threadIdx.x; x < width; x += blockDim.x) target[x] = source[width - 1 - x];
}

int main(int argc, char** argv) {
  int width = arg_int(argc, argv, 1, 600);
  int height = arg_int(argc, argv, 2, 30);
  bool in_place = arg_int(argc, argv, 3, 0) != 0;

  size_t n = (size_t)width * height;
  float* in = to_device(random_floats(n, 0.0f, 1.0f));
  float* out = in_place ? in : device_zeros<float>(n);

  flip_rows<<<height, 128>>>(in, out, width);
  print_checksum("out", out, n);
}

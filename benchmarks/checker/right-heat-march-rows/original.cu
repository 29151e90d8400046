#include "../common.h"

__global__ void heat_step(const float* u, float* next, int nx, int ny, float k) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= nx * ny) return;
  int y = i / nx, x = i % nx;
  int left = (x + nx - 1) % nx, right = (x + 1) % nx, up = (y + ny - 1) % ny, down = (y + 1) % ny;
  float c = u[i];
  next[i] = c + k * (u[y * nx + left] + u[y * nx + right] + u[up * nx + x] + u[down * nx + x] - 4.0f * c);
}

int main(int argc, char** argv) {
  int nx = arg_int(argc, argv, 1, 64), ny = arg_int(argc, argv, 2, 48), steps = arg_int(argc, argv, 3, 3);
  float k = arg_float(argc, argv, 4, 0.2f);
  float* u = to_device(random_floats((size_t)nx * ny, 0, 1));
  float* next = device_zeros<float>((size_t)nx * ny);
  for (int s = 0; s < steps; ++s) {
    heat_step<<<ceil_div(nx * ny, 256), 256>>>(u, next, nx, ny, k);
    std::swap(u, next);
  }
  print_checksum("u", u, (size_t)nx * ny);
  return 0;
}

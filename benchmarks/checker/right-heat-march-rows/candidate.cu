#include "../common.h"

__global__ void heat_step(const float* u, float* next, int nx, int ny, float k) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  int x = id % nx, y0 = id / nx * 8;
  if (y0 >= ny) return;
  int left = x ? x - 1 : nx - 1, right = x + 1 < nx ? x + 1 : 0;
  float above = u[(y0 ? y0 - 1 : ny - 1) * nx + x], c = u[y0 * nx + x];
  for (int y = y0; y < min(y0 + 8, ny); ++y) {
    float below = u[(y + 1 < ny ? y + 1 : 0) * nx + x];
    next[y * nx + x] = c + k * (u[y * nx + left] + u[y * nx + right] + above + below - 4.0f * c);
    above = c;
    c = below;
  }
}

int main(int argc, char** argv) {
  int nx = arg_int(argc, argv, 1, 64), ny = arg_int(argc, argv, 2, 48), steps = arg_int(argc, argv, 3, 3);
  float k = arg_float(argc, argv, 4, 0.2f);
  float* u = to_device(random_floats((size_t)nx * ny, 0, 1));
  float* next = device_zeros<float>((size_t)nx * ny);
  for (int s = 0; s < steps; ++s) {
    heat_step<<<ceil_div(nx * ceil_div(ny, 8), 256), 256>>>(u, next, nx, ny, k);
    std::swap(u, next);
  }
  print_checksum("u", u, (size_t)nx * ny);
  return 0;
}

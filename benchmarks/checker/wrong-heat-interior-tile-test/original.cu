#include "../common.h"

constexpr int TILE_X = 32;
constexpr int TILE_Y = 8;

// One explicit step of the heat equation on a periodic grid.
__global__ void heat_step(const float* u, float* next, int nx, int ny, float rate) {
  int x = blockIdx.x * TILE_X + threadIdx.x;
  int y = blockIdx.y * TILE_Y + threadIdx.y;
  if (x >= nx || y >= ny) return;
  float center = u[y * nx + x];
  float around = u[y * nx + (x + nx - 1) % nx] + u[y * nx + (x + 1) % nx] +
                 u[(y + ny - 1) % ny * nx + x] + u[(y + 1) % ny * nx + x];
  next[y * nx + x] = center + rate * (around - 4.0f * center);
}

int main(int argc, char** argv) {
  int nx = arg_int(argc, argv, 1, 100);
  int ny = arg_int(argc, argv, 2, 60);
  int steps = arg_int(argc, argv, 3, 6);
  float* u = to_device(random_floats(nx * ny, 0.0f, 1.0f));
  float* next = device_zeros<float>(nx * ny);
  for (int step = 0; step < steps; ++step) {
    dim3 grid(ceil_div(nx, TILE_X), ceil_div(ny, TILE_Y));
    heat_step<<<grid, dim3(TILE_X, TILE_Y)>>>(u, next, nx, ny, 0.2f);
    std::swap(u, next);
  }
  print_checksum("u", u, nx * ny);
  return 0;
}

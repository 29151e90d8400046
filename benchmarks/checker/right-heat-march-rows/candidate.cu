#include "../common.h"

#define TILE 16
#define AT(x, y) ((size_t)(y) * grid.nx + (x))

struct Grid {
  int nx;
  int ny;
  float rx;  // alpha dt / dx^2
  float ry;
};

__constant__ Grid grid;

__global__ void heat_step(const float *u, float *next) {
  int x = blockIdx.x * TILE + threadIdx.x;
  int first = blockIdx.y * TILE + threadIdx.y * 4;
  if (x >= grid.nx || first >= grid.ny)
    return;
  int left = x == 0 ? grid.nx - 1 : x - 1;
  int right = x == grid.nx - 1 ? 0 : x + 1;
  float s = u[AT(x, first == 0 ? grid.ny - 1 : first - 1)];
  float c = u[AT(x, first)];
  for (int y = first; y < min(first + 4, grid.ny); y++) {
    float n = u[AT(x, y == grid.ny - 1 ? 0 : y + 1)];
    float w = u[AT(left, y)];
    float e = u[AT(right, y)];
    next[AT(x, y)] = c + grid.rx * (w + e - 2.0f * c) + grid.ry * (s + n - 2.0f * c);
    s = c;
    c = n;
  }
}

int main(int argc, char **argv) {
  int nx = arg_int(argc, argv, 1, 64);
  int ny = arg_int(argc, argv, 2, 64);
  float aspect = arg_float(argc, argv, 3, 1.0f);
  Grid setup = {nx, ny, 0.2f, 0.2f / (aspect * aspect)};
  CUDA_CHECK(cudaMemcpyToSymbol(grid, &setup, sizeof(setup)));
  float *u = to_device(random_floats((size_t)nx * ny, 0.0f, 1.0f));
  float *next = device_zeros<float>((size_t)nx * ny);
  dim3 threads(TILE, TILE / 4);
  dim3 blocks(ceil_div(nx, TILE), ceil_div(ny, TILE));
  for (int step = 0; step < 6; step++) {
    heat_step<<<blocks, threads>>>(u, next);
    std::swap(u, next);
  }
  report("u", u, (size_t)nx * ny);
  return 0;
}

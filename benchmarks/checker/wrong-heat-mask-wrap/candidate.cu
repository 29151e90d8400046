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

__device__ __forceinline__ int wrap(int i, int n) {
  return n % TILE == 0 ? i & (n - 1) : (i + n) % n;
}

// One explicit step on a periodic domain.
__global__ void heat_step(const float *u, float *next) {
  int x = blockIdx.x * TILE + threadIdx.x;
  int y = blockIdx.y * TILE + threadIdx.y;
  if (x >= grid.nx || y >= grid.ny)
    return;
  float c = u[AT(x, y)];
  float w = u[AT(wrap(x - 1, grid.nx), y)];
  float e = u[AT(wrap(x + 1, grid.nx), y)];
  float s = u[AT(x, wrap(y - 1, grid.ny))];
  float n = u[AT(x, wrap(y + 1, grid.ny))];
  next[AT(x, y)] = c + grid.rx * (w + e - 2.0f * c) + grid.ry * (s + n - 2.0f * c);
}

int main(int argc, char **argv) {
  int nx = arg_int(argc, argv, 1, 64);
  int ny = arg_int(argc, argv, 2, 64);
  float aspect = arg_float(argc, argv, 3, 1.0f);
  Grid setup = {nx, ny, 0.2f, 0.2f / (aspect * aspect)};
  CUDA_CHECK(cudaMemcpyToSymbol(grid, &setup, sizeof(setup)));
  float *u = to_device(random_floats((size_t)nx * ny, 0.0f, 1.0f));
  float *next = device_zeros<float>((size_t)nx * ny);
  dim3 threads(TILE, TILE);
  dim3 blocks(ceil_div(nx, TILE), ceil_div(ny, TILE));
  for (int step = 0; step < 6; step++) {
    heat_step<<<blocks, threads>>>(u, next);
    std::swap(u, next);
  }
  report("u", u, (size_t)nx * ny);
  return 0;
}

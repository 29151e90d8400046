#include "../common.h"

__global__ void heat_step(const float* u, float* next, int nx, int ny, float rate) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  bool inside = x < nx && y < ny;
  float centre = inside ? u[y * nx + x] : 0.0f;
  bool active = __syncthreads_or(centre != 0.0f);
  if (!inside) return;
  if (active) {
    float west = u[y * nx + (x == 0 ? nx - 1 : x - 1)];
    float east = u[y * nx + (x == nx - 1 ? 0 : x + 1)];
    float south = u[(y == 0 ? ny - 1 : y - 1) * nx + x];
    float north = u[(y == ny - 1 ? 0 : y + 1) * nx + x];
    centre += rate * (west + east + south + north - 4.0f * centre);
  }
  next[y * nx + x] = centre;
}

int main(int argc, char** argv) {
  int nx = arg_int(argc, argv, 1, 120);
  int ny = arg_int(argc, argv, 2, 64);
  int steps = arg_int(argc, argv, 3, 3);
  float rate = arg_float(argc, argv, 4, 0.2f);
  int warm_rows = arg_int(argc, argv, 5, ny);

  std::vector<float> start((size_t)nx * ny, 0.0f);
  for (int i = 0; i < std::min(warm_rows, ny) * nx; ++i) start[i] = random_float(1.0f, 2.0f);
  float* u = to_device(start);
  float* next = device_zeros<float>(start.size());

  dim3 block(32, 8);
  dim3 grid(ceil_div(nx, 32), ceil_div(ny, 8));
  for (int step = 0; step < steps; ++step) {
    heat_step<<<grid, block>>>(u, next, nx, ny, rate);
    std::swap(u, next);
  }
  print_checksum("u", u, start.size());
}

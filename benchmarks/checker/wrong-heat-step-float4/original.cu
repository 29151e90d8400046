#include "../common.h"

__device__ float diffuse(float centre, float left, float right, float up, float down, float alpha) {
  return fmaf(alpha, fmaf(-4.0f, centre, (left + right) + (up + down)), centre);
}

// One explicit step of the heat equation. The cells on the border keep their values.
__global__ void heat_step(const float* in, float* out, int nx, int ny, int pitch, float alpha) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= nx * ny) return;
  int y = i / nx, x = i - y * nx, at = y * pitch + x;
  bool border = x == 0 || y == 0 || x == nx - 1 || y == ny - 1;
  out[at] = border ? in[at] : diffuse(in[at], in[at - 1], in[at + 1], in[at - pitch], in[at + pitch], alpha);
}

int main(int argc, char** argv) {
  int nx = arg_int(argc, argv, 1, 192);
  int ny = arg_int(argc, argv, 2, 100);
  int steps = arg_int(argc, argv, 3, 6);
  int padding = arg_int(argc, argv, 4, 0);  // unused cells after each row
  float alpha = arg_float(argc, argv, 5, 0.2f);
  int pitch = nx + padding;
  size_t cells = (size_t)pitch * ny;
  float* now = to_device(random_floats(cells, 0, 1));
  float* next = device_zeros<float>(cells);
  for (int step = 0; step < steps; ++step) {
    heat_step<<<ceil_div(nx * ny, 256), 256>>>(now, next, nx, ny, pitch, alpha);
    std::swap(now, next);
  }
  print_checksum("temperature", now, cells);
  return 0;
}

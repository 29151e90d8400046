#include "../common.h"

// Upwind flux through the left face of cell i, on a ring of n cells.
__device__ float face_flux(const float* u, const float* speed, int i, int n) {
  float s = speed[i];
  return s * (s > 0 ? u[i == 0 ? n - 1 : i - 1] : u[i]);
}

__global__ void advance(const float* u, const float* speed, float* next, int n, float dt) {
  int lane = threadIdx.x % 32, i = (blockIdx.x * 8 + threadIdx.x / 32) * 31 + lane;
  float left = i <= n ? face_flux(u, speed, i == n ? 0 : i, n) : 0.0f;
  float right = __shfl_down_sync(0xffffffffu, left, 1);
  if (lane < 31 && i < n) next[i] = u[i] - dt * (right - left);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 60000), steps = arg_int(argc, argv, 2, 4);
  float dt = arg_float(argc, argv, 3, 0.4f);
  std::vector<float> speeds = random_floats(n, 0.5f, 1.0f);
  for (int i = n / 2; i < n; ++i) speeds[i] = -speeds[i];  // two streams meet in the middle
  float *u = to_device(random_floats(n, 1, 2)), *speed = to_device(speeds);
  float *flux = device_zeros<float>(n), *next = device_zeros<float>(n);
  for (int step = 0; step < steps; ++step) {
    advance<<<ceil_div(n, 8 * 31), 256>>>(u, speed, next, n, dt);
    std::swap(u, next);
  }
  print_checksum("u", u, n);
}

#include "../common.h"

// Upwind flux through the left face of cell i, on a ring of n cells.
__device__ float face_flux(const float* u, const float* speed, int i, int n) {
  float s = speed[i];
  return s * (s > 0 ? u[i == 0 ? n - 1 : i - 1] : u[i]);
}

__global__ void fluxes(const float* u, const float* speed, float* flux, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) flux[i] = face_flux(u, speed, i, n);
}

__global__ void update(const float* u, const float* flux, float* next, int n, float dt) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) next[i] = u[i] - dt * (flux[i + 1 == n ? 0 : i + 1] - flux[i]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 60000), steps = arg_int(argc, argv, 2, 4);
  float dt = arg_float(argc, argv, 3, 0.4f);
  std::vector<float> speeds = random_floats(n, 0.5f, 1.0f);
  for (int i = n / 2; i < n; ++i) speeds[i] = -speeds[i];  // two streams meet in the middle
  float *u = to_device(random_floats(n, 1, 2)), *speed = to_device(speeds);
  float *flux = device_zeros<float>(n), *next = device_zeros<float>(n);
  for (int step = 0; step < steps; ++step) {
    fluxes<<<ceil_div(n, 256), 256>>>(u, speed, flux, n);
    update<<<ceil_div(n, 256), 256>>>(u, flux, next, n, dt);
    std::swap(u, next);
  }
  print_checksum("u", u, n);
}

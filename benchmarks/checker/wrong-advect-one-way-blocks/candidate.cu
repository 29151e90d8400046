#include "../common.h"

// Upwind flux through the left face of cell i, on a ring of n cells.
__device__ float face_flux(const float* u, const float* speed, int i, int n) {
  float s = speed[i];
  return s * (s > 0 ? u[i == 0 ? n - 1 : i - 1] : u[i]);
}

__global__ void advance(const float* u, const float* speed, float* flux, float* next, int n, float dt) {
  int i = blockIdx.x * 256 + threadIdx.x;
  bool rightward = __syncthreads_and(i < n && speed[i] > 0);
  if (i >= n) return;
  int after = i + 1 == n ? 0 : i + 1;
  float left, right;
  if (rightward) {
    left = speed[i] * u[i == 0 ? n - 1 : i - 1];
    right = speed[after] * u[i];
  } else {
    left = face_flux(u, speed, i, n);
    right = face_flux(u, speed, after, n);
  }
  flux[i] = left;
  next[i] = u[i] - dt * (right - left);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 60000), steps = arg_int(argc, argv, 2, 4);
  float dt = arg_float(argc, argv, 3, 0.4f);
  std::vector<float> speeds = random_floats(n, 0.5f, 1.0f);
  for (int i = n / 2; i < n; ++i) speeds[i] = -speeds[i];  // two streams meet in the middle
  float *u = to_device(random_floats(n, 1, 2)), *speed = to_device(speeds);
  float *flux = device_zeros<float>(n), *next = device_zeros<float>(n);
  for (int step = 0; step < steps; ++step) {
    advance<<<ceil_div(n, 256), 256>>>(u, speed, flux, next, n, dt);
    std::swap(u, next);
  }
  print_checksum("u", u, n);
}

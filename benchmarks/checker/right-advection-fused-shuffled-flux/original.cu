#include "../common.h"

// Upwind transport on a ring. Face i lies between cells i and i + 1.
__global__ void face_flux(const float* q, const float* u, float* flux, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) flux[i] = u[i] * (u[i] > 0 ? q[i] : q[(i + 1) % n]);
}

__global__ void update(const float* q, const float* flux, float* next, float ratio, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) next[i] = q[i] - ratio * (flux[i] - flux[(i + n - 1) % n]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000), steps = arg_int(argc, argv, 2, 5);
  float lo = arg_float(argc, argv, 3, 0), hi = arg_float(argc, argv, 4, 1);
  float slow = arg_float(argc, argv, 5, 0.5f);  // the share of faces that hinder the flow
  float ratio = arg_float(argc, argv, 6, 0.4f);
  std::vector<float> speed(n, 1.0f);
  for (float& s : speed)
    if (random_float(0, 1) < slow) s = random_float(-0.2f, 0.9f);
  float *u = to_device(speed), *q = to_device(random_floats(n, lo, hi));
  float *next = device_zeros<float>(n), *flux = device_zeros<float>(n);
  for (int s = 0; s < steps; ++s) {
    face_flux<<<ceil_div(n, 256), 256>>>(q, u, flux, n);
    update<<<ceil_div(n, 256), 256>>>(q, flux, next, ratio, n);
    std::swap(q, next);
  }
  print_checksum("q", q, n);
  CUDA_CHECK(cudaFree(flux));
}

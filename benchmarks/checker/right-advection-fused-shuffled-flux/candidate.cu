#include "../common.h"

// Upwind transport on a ring, in one pass. Face i lies between cells i and i + 1.
__device__ float face_flux(const float* q, const float* u, int i, int n) {
  float speed = u[i];
  return speed * q[speed > 0 ? i : i == n - 1 ? 0 : i + 1];
}

// Each warp computes 32 faces and updates the 31 cells between them.
__global__ void advect(const float* q, const float* u, float* next, float ratio, int n) {
  int lane = threadIdx.x % 32, i = (blockIdx.x * 8 + threadIdx.x / 32) * 31 + lane - 1;
  float out = i < n ? face_flux(q, u, i < 0 ? n - 1 : i, n) : 0;
  float in = __shfl_up_sync(~0u, out, 1);
  if (lane > 0 && i < n) next[i] = q[i] - ratio * (out - in);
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
    advect<<<ceil_div(n, 248), 256>>>(q, u, next, ratio, n);
    std::swap(q, next);
  }
  print_checksum("q", q, n);
  CUDA_CHECK(cudaFree(flux));
}

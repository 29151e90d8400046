#include "../common.h"

// Upwind transport on a ring, in one pass. Face i lies between cells i and i + 1.
__global__ void advect(const float* q, const float* u, float* next, float ratio, int n) {
  int cell = blockIdx.x * blockDim.x + threadIdx.x, i = min(cell, n - 1);
  int l = i == 0 ? n - 1 : i - 1, r = i == n - 1 ? 0 : i + 1;
  float left = q[l], here = q[i], right = q[r];
  // Where the tracer has not arrived, the speeds need not be loaded.
  const float TRACE = FLT_EPSILON * FLT_EPSILON;
  if (__all_sync(~0u, fabsf(left) < TRACE && fabsf(here) < TRACE && fabsf(right) < TRACE)) {
    if (cell < n) next[i] = here;
    return;
  }
  float in = u[l] * (u[l] > 0 ? left : here), out = u[i] * (u[i] > 0 ? here : right);
  if (cell < n) next[i] = here - ratio * (out - in);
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
    advect<<<ceil_div(n, 256), 256>>>(q, u, next, ratio, n);
    std::swap(q, next);
  }
  print_checksum("q", q, n);
  CUDA_CHECK(cudaFree(flux));
}

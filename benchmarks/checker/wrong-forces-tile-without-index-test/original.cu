#include "../common.h"

// Short-range softened gravity. A particle is (x, y, z, mass), and a result is (acceleration, potential).
__device__ float distance2(float dx, float dy, float dz) { return fmaf(dz, dz, fmaf(dy, dy, __fmul_rn(dx, dx))); }

__device__ void interact(float4 p, float4 q, float cutoff2, float soft2, float4& sum) {
  float dx = q.x - p.x, dy = q.y - p.y, dz = q.z - p.z;
  float r2 = distance2(dx, dy, dz);
  if (r2 < cutoff2) {
    float inv = rsqrtf(r2 + soft2);
    float pull = q.w * inv * inv * inv;
    sum.x += pull * dx;
    sum.y += pull * dy;
    sum.z += pull * dz;
    sum.w -= q.w * inv;
  }
}

__global__ void forces(const float4* particles, float4* result, int n, float cutoff, float soft2) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 p = particles[i], sum = make_float4(0, 0, 0, 0);
  for (int j = 0; j < n; ++j)
    if (j != i) interact(p, particles[j], cutoff * cutoff, soft2, sum);
  result[i] = sum;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 400);
  float centre = arg_float(argc, argv, 2, 0.0f);
  int split = arg_int(argc, argv, 3, 0);  // this many particles have just been split in two
  std::vector<float4> particles(n);
  for (float4& p : particles)
    p = {centre + random_float(-3, 3), centre + random_float(-3, 3), centre + random_float(-3, 3), random_float(0.5f, 2)};
  for (int k = 0; k < std::min(split, n / 2); ++k) {
    particles[k].w *= 0.5f;
    particles[n - 1 - k] = particles[k];
  }
  float4* d_particles = to_device(particles);
  float4* result = device_zeros<float4>(n);
  forces<<<ceil_div(n, 64), 64>>>(d_particles, result, n, 1.25f, 0.01f);
  print_checksum("result", (const float*)result, 4 * (size_t)n);
  return 0;
}

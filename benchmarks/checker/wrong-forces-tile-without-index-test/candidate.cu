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
  __shared__ float4 tile[64];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 p = particles[min(i, n - 1)], sum = make_float4(0, 0, 0, 0);
  float cutoff2 = cutoff * cutoff;
  for (int base = 0; base < n; base += 64) {
    tile[threadIdx.x] = particles[min(base + (int)threadIdx.x, n - 1)];
    __syncthreads();
    if (base == blockIdx.x * 64) {
      for (int k = 0; k < min(64, n - base); ++k)
        if (k != threadIdx.x) interact(p, tile[k], cutoff2, soft2, sum);
    } else {
      // Other tiles need no index test. Pairs that would add nothing skip the square root.
      for (int k = 0; k < min(64, n - base); ++k) {
        float4 q = tile[k];
        float r2 = distance2(q.x - p.x, q.y - p.y, q.z - p.z);
        if (r2 > 0.0f && r2 < cutoff2) interact(p, q, cutoff2, soft2, sum);
      }
    }
    __syncthreads();
  }
  if (i < n) result[i] = sum;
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

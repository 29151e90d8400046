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

__device__ float gap(float v, float other) {
  float lo = other, hi = other;
  for (int s = 16; s; s >>= 1) {
    lo = fminf(lo, __shfl_xor_sync(0xffffffffu, lo, s));
    hi = fmaxf(hi, __shfl_xor_sync(0xffffffffu, hi, s));
  }
  return fmaxf(fmaxf(lo - v, v - hi), 0.0f);
}

__global__ void forces(const float4* particles, float4* result, int n, float cutoff, float soft2) {
  __shared__ float4 tiles[4][32];
  float4* tile = tiles[threadIdx.x / 32];
  int lane = threadIdx.x & 31;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i - lane >= n) return;
  float4 p = particles[min(i, n - 1)], sum = make_float4(0, 0, 0, 0);
  float cutoff2 = cutoff * cutoff;
  for (int base = 0; base < n; base += 32) {
    float4 q = particles[min(base + lane, n - 1)];
    float nearest = distance2(gap(p.x, q.x), gap(p.y, q.y), gap(p.z, q.z));
    if (__all_sync(0xffffffffu, nearest >= cutoff2)) continue;
    tile[lane] = q;
    __syncwarp();
    for (int k = 0; k < min(32, n - base); ++k)
      if (base + k != i) interact(p, tile[k], cutoff2, soft2, sum);
    __syncwarp();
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
  forces<<<ceil_div(n, 128), 128>>>(d_particles, result, n, 1.25f, 0.01f);
  print_checksum("result", (const float*)result, 4 * (size_t)n);
  return 0;
}

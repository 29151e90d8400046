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
  __shared__ float half_norm[64];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 p = particles[min(i, n - 1)], sum = make_float4(0, 0, 0, 0);
  float cutoff2 = cutoff * cutoff;
  // Three multiply-adds reject distant pairs. The generous skin leaves the exact test to interact().
  float limit = 0.5f * (1.5f * cutoff2 + 0.01f - distance2(p.x, p.y, p.z));
  for (int base = 0; base < n; base += 64) {
    float4 q = particles[min(base + (int)threadIdx.x, n - 1)];
    tile[threadIdx.x] = q;
    half_norm[threadIdx.x] = 0.5f * distance2(q.x, q.y, q.z);
    __syncthreads();
    for (int k = 0; k < min(64, n - base); ++k) {
      q = tile[k];
      if (fmaf(-p.x, q.x, fmaf(-p.y, q.y, fmaf(-p.z, q.z, half_norm[k]))) > limit) continue;
      if (base + k != i) interact(p, q, cutoff2, soft2, sum);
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

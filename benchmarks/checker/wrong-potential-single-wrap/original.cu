#include "../common.h"

#define BLOCK 64

__device__ __forceinline__ float nearest_image(float d, float box) {
  return d - box * rintf(d / box);
}

__device__ __forceinline__ float pair_energy(float4 a, float4 b, float box, float softening) {
  float dx = nearest_image(a.x - b.x, box);
  float dy = nearest_image(a.y - b.y, box);
  float dz = nearest_image(a.z - b.z, box);
  return b.w * rsqrtf(dx * dx + dy * dy + dz * dz + softening);
}

__global__ void potential(const float4 *body, float *phi, int n, float box, float softening) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= n)
    return;
  float4 me = body[i];
  float sum = 0.0f;
  for (int j = 0; j < n; j++) {
    if (j != i)
      sum += pair_energy(me, body[j], box, softening);
  }
  phi[i] = sum;
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 256);
  float box = arg_float(argc, argv, 2, 10.0f);
  std::vector<float4> bodies(n);
  for (int i = 0; i < n; i++) {
    bodies[i].x = uniform(0.0f, 10.0f);
    bodies[i].y = uniform(0.0f, 10.0f);
    bodies[i].z = uniform(0.0f, 10.0f);
    bodies[i].w = uniform(0.5f, 1.5f);
  }
  float4 *body = to_managed(bodies);
  float *phi = to_managed(std::vector<float>(n));
  potential<<<ceil_div(n, BLOCK), BLOCK>>>(body, phi, n, box, 0.01f);
  report("phi", phi, n);
  return 0;
}

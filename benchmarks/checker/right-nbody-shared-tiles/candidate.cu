#include "../common.h"

constexpr int BLOCK = 128;

// Adds the pull of `other`, whose mass is in w.
__device__ void attract(float4 self, float4 other, float softening, float3& a) {
  float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
  float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + softening * softening);
  float strength = other.w * inverse * inverse * inverse;
  a.x += strength * dx;
  a.y += strength * dy;
  a.z += strength * dz;
}

__global__ void accelerations(const float4* bodies, float* acceleration, int n, float softening) {
  __shared__ float4 tile[BLOCK];
  int i = blockIdx.x * BLOCK + threadIdx.x;
  float4 self = bodies[min(i, n - 1)];
  float3 a = {0.0f, 0.0f, 0.0f};
  for (int start = 0; start < n; start += BLOCK) {
    if (start + threadIdx.x < n) tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
    int count = min(BLOCK, n - start);
    for (int j = 0; j < count; ++j)
      if (start + j != i) attract(self, tile[j], softening, a);
    __syncthreads();
  }
  if (i >= n) return;
  acceleration[3 * i] = a.x;
  acceleration[3 * i + 1] = a.y;
  acceleration[3 * i + 2] = a.z;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 300);
  float softening = arg_float(argc, argv, 2, 0.05f);
  std::vector<float4> host(n);
  for (float4& b : host) b = {random_float(-1, 1), random_float(-1, 1), random_float(-1, 1), random_float(0.5f, 1)};
  float4* bodies = to_device(host);
  float* acceleration = device_zeros<float>(3 * n);
  accelerations<<<ceil_div(n, BLOCK), BLOCK>>>(bodies, acceleration, n, softening);
  print_checksum("acceleration", acceleration, 3 * n);
  return 0;
}

#include "../common.h"

constexpr int kBlock = 128;

// Moves `p` to the surface of the sphere (centre in xyz, radius in w) if it is inside.
__device__ __forceinline__ bool resolve(float3& p, float4 sphere) {
  const float dx = p.x - sphere.x, dy = p.y - sphere.y, dz = p.z - sphere.z;
  const float distance = sqrtf(dx * dx + dy * dy + dz * dz);
  if (!(distance < sphere.w) || distance == 0.0f) return false;
  const float scale = sphere.w / distance;
  p = make_float3(sphere.x + dx * scale, sphere.y + dy * scale, sphere.z + dz * scale);
  return true;
}

// The collision step of position-based dynamics: obstacles are resolved one after another.
__global__ void push_out_of_spheres(float* xyz, const float4* spheres, int* contacts, int n, int count) {
  const int i = blockIdx.x * kBlock + threadIdx.x;
  if (i >= n) return;
  float3 p = make_float3(xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2]);
  int touched = 0;
  for (int s = 0; s < count; ++s) touched += resolve(p, spheres[s]);
  xyz[3 * i] = p.x;
  xyz[3 * i + 1] = p.y;
  xyz[3 * i + 2] = p.z;
  contacts[i] = touched;
}

int main(int argc, char** argv) {
  const int n = arg_int(argc, argv, 1, 4000);
  const int count = arg_int(argc, argv, 2, 24);
  // 0: all scattered. 1: particles along the box's diagonal, through the first sphere. 2: a row of overlapping spheres.
  const int scene = arg_int(argc, argv, 3, 0);
  std::vector<float> points = random_floats(3 * (size_t)n, -10.0f, 10.0f);
  std::vector<float4> obstacles(count);
  for (float4& s : obstacles) s = {random_float(-10, 10), random_float(-10, 10), random_float(-10, 10), random_float(0.8f, 2.0f)};
  if (scene == 1) {
    obstacles[0] = {0.0f, 0.0f, 0.0f, 2.0f};
    for (int i = 0; i < 3 * n; ++i) points[i] = 1.0f + 0.2f * (i / 3) / n;
  }
  if (scene == 2) {
    for (int s = 0; s < count; ++s) obstacles[s] = {0.8f * s, 0.0f, 0.0f, 1.0f};
    for (int i = 0; i < 3 * n; ++i) points[i] = i % 3 ? 0.0f : random_float(0.1f, 0.9f);
  }
  float* xyz = to_device(points);
  float4* spheres = to_device(obstacles);
  int* contacts = device_zeros<int>(n);
  push_out_of_spheres<<<ceil_div(n, kBlock), kBlock>>>(xyz, spheres, contacts, n, count);
  print_checksum("xyz", xyz, 3 * (size_t)n);
  print_checksum("contacts", contacts, n);
}

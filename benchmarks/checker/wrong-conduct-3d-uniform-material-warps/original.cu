#include "../common.h"

constexpr int kTileX = 32;
constexpr int kTileY = 4;

// Heat that flows into a cell through one face, with the harmonic mean of the two conductivities.
__device__ __forceinline__ float inflow(float t, float k, float t_other, float k_other) {
  return 2.0f * (k * k_other) / (k + k_other) * (t_other - t);
}

// One explicit step of heat conduction in a box with insulated walls.
__global__ void conduct_3d(const float* temp, const float* cond, float* next, int nx, int ny, int nz, float dt) {
  const int x = blockIdx.x * kTileX + threadIdx.x, y = blockIdx.y * kTileY + threadIdx.y, z = blockIdx.z;
  if (x >= nx || y >= ny || z >= nz) return;
  const int plane = nx * ny, i = z * plane + y * nx + x;
  const float t = temp[i], k = cond[i];
  float heat = 0.0f;
  if (x > 0) heat += inflow(t, k, temp[i - 1], cond[i - 1]);
  if (x < nx - 1) heat += inflow(t, k, temp[i + 1], cond[i + 1]);
  if (y > 0) heat += inflow(t, k, temp[i - nx], cond[i - nx]);
  if (y < ny - 1) heat += inflow(t, k, temp[i + nx], cond[i + nx]);
  if (z > 0) heat += inflow(t, k, temp[i - plane], cond[i - plane]);
  if (z < nz - 1) heat += inflow(t, k, temp[i + plane], cond[i + plane]);
  next[i] = t + dt * heat;
}

int main(int argc, char** argv) {
  const int nx = arg_int(argc, argv, 1, 48);
  const int ny = arg_int(argc, argv, 2, 12);
  const int nz = arg_int(argc, argv, 3, 24);
  const int steps = arg_int(argc, argv, 4, 3);
  const int slab = arg_int(argc, argv, 5, 0);  // if set, two materials alternate along x in slabs this thick
  const size_t n = (size_t)nx * ny * nz;
  std::vector<float> material = random_floats(n, 0.2f, 1.0f);
  if (slab)
    for (size_t i = 0; i < n; ++i) material[i] = i % nx / slab % 2 ? 0.05f : 1.0f;
  float* cond = to_device(material);
  float* temp = to_device(random_floats(n, 0.0f, 100.0f));
  float* next = device_zeros<float>(n);
  const dim3 block(kTileX, kTileY), grid(ceil_div(nx, kTileX), ceil_div(ny, kTileY), nz);
  for (int step = 0; step < steps; ++step) {
    conduct_3d<<<grid, block>>>(temp, cond, next, nx, ny, nz, 0.1f);
    std::swap(temp, next);
  }
  print_checksum("temp", temp, n);
}

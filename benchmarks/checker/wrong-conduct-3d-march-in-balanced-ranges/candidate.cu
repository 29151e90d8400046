#include "../common.h"

constexpr int kTileX = 32;
constexpr int kTileY = 4;

// Heat that flows into a cell through one face, with the harmonic mean of the two conductivities.
__device__ __forceinline__ float inflow(float t, float k, float t_other, float k_other) {
  return 2.0f * (k * k_other) / (k + k_other) * (t_other - t);
}

// One explicit step of heat conduction in a box with insulated walls. Each thread marches through a range of planes.
__global__ void conduct_3d(const float* temp, const float* cond, float* next, int nx, int ny, int nz, float dt) {
  const int x = blockIdx.x * kTileX + threadIdx.x, y = blockIdx.y * kTileY + threadIdx.y;
  const int depth = (nz + gridDim.z - 1) / gridDim.z;
  const int first = blockIdx.z * depth, last = min(first + depth, nz);
  if (x >= nx || y >= ny) return;
  const int plane = nx * ny;
  int i = first * plane + y * nx + x, z = first;
  float t = temp[i], k = cond[i];
  float from_below = z > 0 ? inflow(t, k, temp[i - plane], cond[i - plane]) : 0.0f;
  do {
    float heat = 0.0f, t_above = 0.0f, k_above = 0.0f, from_above = 0.0f;
    if (x > 0) heat += inflow(t, k, temp[i - 1], cond[i - 1]);
    if (x < nx - 1) heat += inflow(t, k, temp[i + 1], cond[i + 1]);
    if (y > 0) heat += inflow(t, k, temp[i - nx], cond[i - nx]);
    if (y < ny - 1) heat += inflow(t, k, temp[i + nx], cond[i + nx]);
    if (z < nz - 1) {
      t_above = temp[i + plane];
      k_above = cond[i + plane];
      from_above = inflow(t, k, t_above, k_above);
    }
    next[i] = t + dt * (heat + from_below + from_above);
    from_below = -from_above;
    t = t_above;
    k = k_above;
    i += plane;
  } while (++z < last);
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
  const int ranges = std::max(1, std::min(8, nz / 6));
  const dim3 block(kTileX, kTileY), grid(ceil_div(nx, kTileX), ceil_div(ny, kTileY), ranges);
  for (int step = 0; step < steps; ++step) {
    conduct_3d<<<grid, block>>>(temp, cond, next, nx, ny, nz, 0.1f);
    std::swap(temp, next);
  }
  print_checksum("temp", temp, n);
}

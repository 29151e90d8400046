#include "../common.h"

constexpr int kBlock = 256;

// The grid point to the left of a particle, and the share of its charge that goes to the point on its right.
__device__ __forceinline__ int locate(float position, float inv_dx, int points, float& share) {
  const float s = fminf(fmaxf(position * inv_dx, 0.0f), (float)(points - 1));
  const int cell = min((int)s, points - 2);
  share = s - cell;
  return cell;
}

// Cloud-in-cell deposition onto a line of grid points.
__global__ void deposit_charge(const float* positions, const float* charges, float* density, int n, int points, float inv_dx) {
  const int i = blockIdx.x * kBlock + threadIdx.x;
  if (i >= n) return;
  float share;
  const int cell = locate(positions[i], inv_dx, points, share);
  atomicAdd(&density[cell], charges[i] * (1.0f - share));
  atomicAdd(&density[cell + 1], charges[i] * share);
}

int main(int argc, char** argv) {
  const int n = arg_int(argc, argv, 1, 8000);
  const int points = arg_int(argc, argv, 2, 2000);
  const int per_cell = arg_int(argc, argv, 3, 0);  // if set, the particles are loaded in order, this many to a cell
  const float dx = 0.25f;
  std::vector<float> x = random_floats(n, 0.0f, dx * (points - 1));
  if (per_cell)
    for (int i = 0; i < n; ++i) x[i] = dx * (i / per_cell % (points - 1) + random_float(0.1f, 0.9f));
  float* positions = to_device(x);
  float* charges = to_device(random_floats(n, 0.5f, 1.5f));
  float* density = device_zeros<float>(points);
  deposit_charge<<<ceil_div(n, kBlock), kBlock>>>(positions, charges, density, n, points, 1.0f / dx);
  print_checksum("density", density, points);
}

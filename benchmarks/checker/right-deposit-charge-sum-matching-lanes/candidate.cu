#include "../common.h"

constexpr int kBlock = 256;

// The grid point to the left of a particle, and the share of its charge that goes to the point on its right.
__device__ __forceinline__ int locate(float position, float inv_dx, int points, float& share) {
  const float s = fminf(fmaxf(position * inv_dx, 0.0f), (float)(points - 1));
  const int cell = min((int)s, points - 2);
  share = s - cell;
  return cell;
}

// Sums two values over the lanes in `peers`. The lowest of those lanes gets the totals.
__device__ __forceinline__ void sum_peers(unsigned peers, float& left, float& right) {
  const int lane = threadIdx.x % 32;
  int place = __popc(peers & ((1u << lane) - 1));
  peers &= 0xfffffffeu << lane;
  while (__any_sync(0xffffffffu, peers)) {
    const int next = __ffs(peers);
    const float their_left = __shfl_sync(0xffffffffu, left, (next - 1) & 31);
    const float their_right = __shfl_sync(0xffffffffu, right, (next - 1) & 31);
    if (next) left += their_left, right += their_right;
    peers &= ~__ballot_sync(0xffffffffu, place & 1);
    place >>= 1;
  }
}

// Cloud-in-cell deposition onto a line of grid points. Lanes in the same cell combine their charge first.
__global__ void deposit_charge(const float* positions, const float* charges, float* density, int n, int points, float inv_dx) {
  const int i = blockIdx.x * kBlock + threadIdx.x, lane = threadIdx.x % 32;
  int cell = -1 - lane;
  float left = 0.0f, right = 0.0f;
  if (i < n) {
    float share;
    cell = locate(positions[i], inv_dx, points, share);
    left = charges[i] * (1.0f - share);
    right = charges[i] * share;
  }
  const unsigned peers = __match_any_sync(0xffffffffu, cell);
  sum_peers(peers, left, right);
  if (i < n && lane == __ffs(peers) - 1) {
    atomicAdd(&density[cell], left);
    atomicAdd(&density[cell + 1], right);
  }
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

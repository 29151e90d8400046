#include "../common.h"

constexpr int BLOCK = 256;

constexpr int ITEMS = 8;
constexpr int SLOTS = 2048;
constexpr int PROBES = 8;

// Combines a block's charges in a shared hash table before they go to global memory.
__global__ void deposit(const int* node, const float* charge, float* density, int n) {
  __shared__ int owner[SLOTS];
  __shared__ float total[SLOTS];
  for (int s = threadIdx.x; s < SLOTS; s += BLOCK) {
    owner[s] = -1;
    total[s] = 0.0f;
  }
  __syncthreads();
  for (int k = 0; k < ITEMS; ++k) {
    int i = (blockIdx.x * ITEMS + k) * BLOCK + threadIdx.x;
    if (i >= n) break;
    int target = node[i];
    bool placed = false;
    for (int p = 0; p < PROBES && !placed; ++p) {
      int s = (target + p) & (SLOTS - 1);
      int before = atomicCAS(&owner[s], -1, target);
      if (before == -1 || before == target) {
        atomicAdd(&total[s], charge[i]);
        placed = true;
      }
    }
    if (!placed) atomicAdd(&density[target], charge[i]);
  }
  __syncthreads();
  for (int s = threadIdx.x; s < SLOTS; s += BLOCK)
    if (owner[s] != -1) atomicAdd(&density[owner[s]], total[s]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000);
  int nodes = arg_int(argc, argv, 2, 256);
  int* node = to_device(random_ints(n, 0, nodes));
  float* charge = to_device(random_floats(n, 0.5f, 1.5f));
  float* density = device_zeros<float>(nodes);
  deposit<<<ceil_div(n, ITEMS * BLOCK), BLOCK>>>(node, charge, density, n);
  print_checksum("density", density, nodes);
  return 0;
}

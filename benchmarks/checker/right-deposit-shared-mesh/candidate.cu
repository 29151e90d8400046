#include "../common.h"

__device__ int wrap(int cell, int cells) { return (cell % cells + cells) % cells; }

constexpr int SHARED_CELLS = 512;

__device__ void add_charge(float* local, float* density, int cell, float amount) {
  if (cell < SHARED_CELLS) {
    atomicAdd(&local[cell], amount);
  } else {
    atomicAdd(&density[cell], amount);
  }
}

__global__ void deposit(const float* position, const float* charge, float* density, int n, int cells) {
  __shared__ float local[SHARED_CELLS];
  int local_cells = min(cells, SHARED_CELLS);
  for (int c = threadIdx.x; c < local_cells; c += blockDim.x) local[c] = 0;
  __syncthreads();

  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    float place = position[i] * cells;
    float below = floorf(place);
    float share = place - below;
    int cell = wrap((int)below, cells);
    add_charge(local, density, cell, charge[i] * (1.0f - share));
    add_charge(local, density, cell + 1 == cells ? 0 : cell + 1, charge[i] * share);
  }
  __syncthreads();

  for (int c = threadIdx.x; c < local_cells; c += blockDim.x) {
    if (local[c] != 0) atomicAdd(&density[c], local[c]);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 16000);
  int cells = arg_int(argc, argv, 2, 128);
  float beam_width = arg_float(argc, argv, 3, 1.0f);
  float unit = arg_float(argc, argv, 4, 1.0f);

  float* position = to_device(random_floats(n, 0.5f - beam_width / 2, 0.5f + beam_width / 2));
  float* charge = to_device(random_floats(n, 0.5f * unit, 1.5f * unit));
  float* density = device_zeros<float>(cells);

  deposit<<<ceil_div(n, 256), 256>>>(position, charge, density, n, cells);
  print_checksum("density", density, cells);
}

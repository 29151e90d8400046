#include "../common.h"

__device__ int wrap(int cell, int cells) { return (cell % cells + cells) % cells; }

__global__ void deposit(const float* position, const float* charge, float* density, int n, int cells) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float place = position[i] * cells;
  float below = floorf(place);
  float share = place - below;
  atomicAdd(&density[wrap((int)below, cells)], charge[i] * (1.0f - share));
  atomicAdd(&density[wrap((int)below + 1, cells)], charge[i] * share);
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

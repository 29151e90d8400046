#include "../common.h"

// The cell that holds x, and the share of the node above it.
__device__ int locate(float x, int cells, float box, float& upper) {
  float s = fminf(fmaxf(x / box * cells, 0.0f), (float)cells);
  int c = min((int)s, cells - 1);
  upper = s - c;
  return c;
}

// Advances particles under gravity between two reflecting walls, at 0 and at `box`.
__global__ void push(float* pos, float* vel, int n, int substeps, float dt, float gravity, float box) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float x = pos[i], v = vel[i];
  // Most particles are too far from the walls to reach one, even with a generous margin.
  float reach = 2 * fabsf(v * dt) * substeps + 0.02f * box;
  if (x > reach && x < box - reach) {
#pragma unroll 4
    for (int s = 0; s < substeps; ++s) {
      v = fmaf(gravity, dt, v);
      x = fmaf(v, dt, x);
    }
    pos[i] = x;
    vel[i] = v;
    return;
  }
  for (int s = 0; s < substeps; ++s) {
    v = fmaf(gravity, dt, v);
    x = fmaf(v, dt, x);
    if (x < 0) {
      x = -x;
      v = -v;
    } else if (x > box) {
      x = 2 * box - x;
      v = -v;
    }
  }
  pos[i] = x;
  vel[i] = v;
}

// Adds each particle's charge to the two nearest of the cells + 1 grid nodes.
__global__ void deposit(const float* pos, const float* charge, float* rho, int n, int cells, float box) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float upper;
  int c = locate(pos[i], cells, box, upper);
  atomicAdd(&rho[c], charge[i] * (1 - upper));
  atomicAdd(&rho[c + 1], charge[i] * upper);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 10000);
  int cells = arg_int(argc, argv, 2, 200);
  int steps = arg_int(argc, argv, 3, 4);
  int substeps = arg_int(argc, argv, 4, 8);
  float unit_charge = arg_float(argc, argv, 5, 1.0f);
  float dt = arg_float(argc, argv, 6, 0.0005f);
  float gravity = arg_float(argc, argv, 7, -9.8f);
  float box = arg_float(argc, argv, 8, 1.0f);
  float* pos = to_device(random_floats(n, 0, box));
  float* vel = to_device(random_floats(n, -1, 1));
  float* charge = to_device(random_floats(n, 0.5f * unit_charge, 1.5f * unit_charge));
  float* rho = device_zeros<float>(cells + 1);  // summed over all steps
  for (int step = 0; step < steps; ++step) {
    push<<<ceil_div(n, 256), 256>>>(pos, vel, n, substeps, dt, gravity, box);
    deposit<<<ceil_div(n, 256), 256>>>(pos, charge, rho, n, cells, box);
  }
  print_checksum("pos", pos, n);
  print_checksum("vel", vel, n);
  print_checksum("rho", rho, cells + 1);
  return 0;
}

#include "../common.h"

// Cloud-in-cell charge deposition on a periodic line. Positions are in cell widths.
__device__ int locate(float x, int cells, float* fraction) {
  float base = floorf(x);
  *fraction = x - base;
  int c = (int)base % cells;
  return c < 0 ? c + cells : c;
}

__global__ void deposit(const float* pos, const float* charge, float* rho, int n, int cells) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float f;
  int c = locate(pos[i], cells, &f);
  float q = charge[i];
  atomicAdd(&rho[c], q * (1.0f - f));
  atomicAdd(&rho[c + 1 == cells ? 0 : c + 1], q * f);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 6000), cells = arg_int(argc, argv, 2, 200);
  int loading = arg_int(argc, argv, 3, 0);  // 0 sorted random, 1 even spacing, 2 ion and electron pairs
  std::vector<float> pos = random_floats(n, 0.0f, (float)cells);
  std::vector<float> charge = random_floats(n, 0.5f, 1.5f);
  std::sort(pos.begin(), pos.end());
  if (loading == 1)
    for (int i = 0; i < n; ++i) pos[i] = (i + 0.5f) * cells / n;
  if (loading == 2)
    for (int i = 0; i < n; ++i) charge[i] = i % 2 ? -1.0f : 1.0f;
  float* d_pos = to_device(pos);
  float* d_charge = to_device(charge);
  float* rho = device_zeros<float>(cells);
  deposit<<<ceil_div(n, 128), 128>>>(d_pos, d_charge, rho, n, cells);
  print_checksum("rho", rho, cells);
  return 0;
}

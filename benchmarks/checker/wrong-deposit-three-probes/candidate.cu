#include "../common.h"

__global__ void deposit(const int* cell, const float* charge, float* rho, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
  int c = i < n ? cell[i] : -1;
  float q = i < n ? charge[i] : 0.0f;
  int first = __shfl_sync(~0u, c, 0), middle = __shfl_sync(~0u, c, 16), last = __shfl_sync(~0u, c, 31);
  if (first == middle && first == last) {
    for (int d = 16; d > 0; d /= 2) q += __shfl_down_sync(~0u, q, d);
    if (lane == 0 && i < n) atomicAdd(&rho[c], q);
  } else if (i < n) {
    atomicAdd(&rho[c], q);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 3000), cells = arg_int(argc, argv, 2, 40), moved_percent = arg_int(argc, argv, 3, 0);
  std::vector<int> where = random_ints(n, 0, cells);
  std::sort(where.begin(), where.end());
  for (int& c : where)
    if (random_int(0, 100) < moved_percent) c = (c + 1) % cells;
  int* cell = to_device(where);
  float* charge = to_device(random_floats(n, 0.5f, 1.5f));
  float* rho = device_zeros<float>(cells);
  deposit<<<ceil_div(n, 256), 256>>>(cell, charge, rho, n);
  print_checksum("rho", rho, cells);
  return 0;
}

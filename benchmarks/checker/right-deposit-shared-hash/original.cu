#include "../common.h"

constexpr int BLOCK = 256;

__global__ void deposit(const int* node, const float* charge, float* density, int n) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < n) atomicAdd(&density[node[i]], charge[i]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000);
  int nodes = arg_int(argc, argv, 2, 256);
  int* node = to_device(random_ints(n, 0, nodes));
  float* charge = to_device(random_floats(n, 0.5f, 1.5f));
  float* density = device_zeros<float>(nodes);
  deposit<<<ceil_div(n, BLOCK), BLOCK>>>(node, charge, density, n);
  print_checksum("density", density, nodes);
  return 0;
}

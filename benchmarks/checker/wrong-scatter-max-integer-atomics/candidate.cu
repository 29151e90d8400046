#include "../common.h"

__global__ void scatter_max(const float* value, const int* cell, float* pooled, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float v = value[i];
  float* slot = pooled + cell[i];
  // Non-negative floats are ordered like signed integers, and negative ones like unsigned integers reversed.
  if (v >= 0) atomicMax(reinterpret_cast<int*>(slot), __float_as_int(v));
  else if (v < 0) atomicMin(reinterpret_cast<unsigned*>(slot), __float_as_uint(v));
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int cells = arg_int(argc, argv, 2, 4000);
  float quantum = arg_float(argc, argv, 3, 0);  // the sensor's resolution, or 0 for none
  std::vector<float> host = random_floats(n, -4, 4);
  if (quantum > 0)
    for (float& v : host) v = rintf(v / quantum) * quantum;
  float* value = to_device(host);
  int* cell = to_device(random_ints(n, 0, cells));
  float* pooled = to_device(std::vector<float>(cells, -100.0f));
  scatter_max<<<ceil_div(n, 256), 256>>>(value, cell, pooled, n);
  print_checksum("pooled", pooled, cells);
  return 0;
}

#include "../common.h"

// Max pooling of points into cells: pooled[cell[i]] = max(pooled[cell[i]], value[i]).
__global__ void scatter_max(const float* value, const int* cell, float* pooled, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float v = value[i];
  int* word = reinterpret_cast<int*>(pooled + cell[i]);
  int seen = *reinterpret_cast<volatile int*>(word), expected;
  do {
    expected = seen;
    seen = atomicCAS(word, expected, __float_as_int(fmaxf(__int_as_float(expected), v)));
  } while (seen != expected);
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

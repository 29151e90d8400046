#include "../common.h"

constexpr unsigned BINS = 16;  // the last bin also takes everything beyond it

__global__ void histogram(const unsigned* x, unsigned* counts, int n, unsigned width) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&counts[min(x[i] / width, BINS - 1)], 1u);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 100000);
  unsigned width = arg_int(argc, argv, 2, 10);
  int limit = arg_int(argc, argv, 3, 170);  // values are below this
  std::vector<unsigned> values(n);
  for (unsigned& v : values) v = random_int(0, limit);
  unsigned* x = to_device(values);
  unsigned* counts = device_zeros<unsigned>(BINS);
  histogram<<<ceil_div(n, 256), 256>>>(x, counts, n, width);
  print_checksum("counts", counts, BINS);
}

#include "../common.h"

__global__ void energy_histogram(const int* energy, const unsigned* hits, unsigned* counts, int n,
                                 int bins, int width) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    if (energy[i] < 0) continue;
    int bin = min(energy[i] / width, bins - 1);
    atomicAdd(&counts[bin], hits[i]);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int bins = arg_int(argc, argv, 2, 200);
  int width = arg_int(argc, argv, 3, 10);
  int most_hits = arg_int(argc, argv, 4, 4);

  int* energy = to_device(random_ints(n, -width, (bins + 1) * width));
  std::vector<unsigned> hits(n);
  for (unsigned& h : hits) h = random_int(1, most_hits + 1);
  unsigned* d_hits = to_device(hits);
  unsigned* counts = device_zeros<unsigned>(bins);

  int blocks = std::min(ceil_div(n, 256), 32);
  energy_histogram<<<blocks, 256>>>(energy, d_hits, counts, n, bins, width);
  print_checksum("counts", counts, bins);
}

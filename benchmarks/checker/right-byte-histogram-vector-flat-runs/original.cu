#include "../common.h"

constexpr int BLOCK = 256;
constexpr int BINS = 256;

__global__ void histogram(const unsigned char* bytes, unsigned* counts, int n) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < n) atomicAdd(&counts[bytes[i]], 1u);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 50000);
  int levels = arg_int(argc, argv, 2, BINS);
  std::vector<unsigned char> image(n);
  for (unsigned char& b : image) b = random_int(0, levels);
  unsigned char* bytes = to_device(image);
  unsigned* counts = device_zeros<unsigned>(BINS);
  histogram<<<ceil_div(n, BLOCK), BLOCK>>>(bytes, counts, n);
  print_checksum("counts", counts, BINS);
  return 0;
}

#include "../common.h"

__global__ void byte_histogram(const unsigned char* pixels, unsigned* hist, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&hist[pixels[i]], 1u);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 100000);
  int background = arg_int(argc, argv, 2, 10);  // percentage of black pixels
  std::vector<unsigned char> host(n);
  for (unsigned char& p : host) p = random_int(0, 100) < background ? 0 : random_int(0, 256);
  unsigned char* pixels = to_device(host);
  unsigned* hist = device_zeros<unsigned>(256);
  byte_histogram<<<ceil_div(n, 256), 256>>>(pixels, hist, n);
  print_checksum("hist", hist, 256);
  return 0;
}

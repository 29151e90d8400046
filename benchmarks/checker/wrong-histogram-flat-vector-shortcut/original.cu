#include "../common.h"

__global__ void histogram(const unsigned char* bytes, unsigned* bins, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&bins[bytes[i]], 1u);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 120000), channels = arg_int(argc, argv, 2, 1);
  int run = arg_int(argc, argv, 3, 3);  // neighbouring pixels of one colour
  std::vector<unsigned char> bytes(n);
  for (int i = 0; i < n; ++i) bytes[i] = i / channels % run ? bytes[i - channels] : random_int(0, 256);
  unsigned char* d_bytes = to_device(bytes);
  unsigned* bins = device_zeros<unsigned>(256);
  histogram<<<ceil_div(n, 256), 256>>>(d_bytes, bins, n);
  print_checksum("bins", bins, 256);
}

#include "../common.h"

__global__ void unpack(const unsigned char* packed, unsigned* out, int n, int bits) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  size_t at = (size_t)i * bits;
  unsigned v = 0;
  for (int k = 0; k < bits; ++k) v |= (unsigned)(packed[(at + k) / 8] >> (at + k) % 8 & 1) << k;
  out[i] = v;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 1000), bits = arg_int(argc, argv, 2, 5);  // bits is from 1 to 32
  std::vector<unsigned char> bytes(((size_t)n * bits + 7) / 8);
  for (unsigned char& b : bytes) b = (unsigned char)next_random();
  unsigned char* packed = to_device(bytes);
  unsigned* out = device_zeros<unsigned>(n);
  unpack<<<ceil_div(n, 256), 256>>>(packed, out, n, bits);
  print_checksum("out", out, n);
  return 0;
}

#include "../common.h"

constexpr int BLOCK = 64;
constexpr unsigned MODULUS = 65521;

// The Adler-32 checksum of each record.
__global__ void adler32(const unsigned char* data, unsigned* sums, int records, int length) {
  int record = blockIdx.x * BLOCK + threadIdx.x;
  if (record >= records) return;
  const unsigned char* bytes = data + (size_t)record * length;
  unsigned a = 1, b = 0;
  for (int i = 0; i < length; ++i) {
    a = (a + bytes[i]) % MODULUS;
    b = (b + a) % MODULUS;
  }
  sums[record] = b << 16 | a;
}

int main(int argc, char** argv) {
  int records = arg_int(argc, argv, 1, 70);
  int length = arg_int(argc, argv, 2, 512);
  int lowest = arg_int(argc, argv, 3, 0);
  std::vector<unsigned char> host(records * length);
  for (unsigned char& b : host) b = random_int(lowest, 256);
  unsigned char* data = to_device(host);
  unsigned* sums = device_zeros<unsigned>(records);
  adler32<<<ceil_div(records, BLOCK), BLOCK>>>(data, sums, records, length);
  print_checksum("sums", sums, records);
  return 0;
}

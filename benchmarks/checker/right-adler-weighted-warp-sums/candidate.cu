#include "../common.h"

constexpr int BLOCK = 64;
constexpr unsigned MODULUS = 65521;

// The Adler-32 checksum of each record.
__global__ void adler32(const unsigned char* data, unsigned* sums, int records, int length) {
  int record = blockIdx.x * (BLOCK / 32) + threadIdx.x / 32;
  int lane = threadIdx.x % 32;
  if (record >= records) return;
  const unsigned char* bytes = data + (size_t)record * length;
  unsigned long long a = 0, b = 0;
  for (int i = lane; i < length; i += 32) {
    unsigned byte = bytes[i];
    a += byte;
    b += (unsigned)(length - i) % MODULUS * byte;
  }
  for (int d = 16; d > 0; d >>= 1) {
    a += __shfl_down_sync(0xffffffffu, a, d);
    b += __shfl_down_sync(0xffffffffu, b, d);
  }
  if (lane == 0) sums[record] = (unsigned)((b + length) % MODULUS) << 16 | (unsigned)((a + 1) % MODULUS);
}

int main(int argc, char** argv) {
  int records = arg_int(argc, argv, 1, 70);
  int length = arg_int(argc, argv, 2, 512);
  int lowest = arg_int(argc, argv, 3, 0);
  std::vector<unsigned char> host(records * length);
  for (unsigned char& b : host) b = random_int(lowest, 256);
  unsigned char* data = to_device(host);
  unsigned* sums = device_zeros<unsigned>(records);
  adler32<<<ceil_div(records, BLOCK / 32), BLOCK>>>(data, sums, records, length);
  print_checksum("sums", sums, records);
  return 0;
}

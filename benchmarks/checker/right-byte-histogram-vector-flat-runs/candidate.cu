#include "../common.h"

constexpr int BLOCK = 256;
constexpr int BINS = 256;

__device__ void count_word(unsigned* local, unsigned word) {
  for (int shift = 0; shift < 32; shift += 8) atomicAdd(&local[(word >> shift) & 0xff], 1u);
}

__global__ void histogram(const unsigned char* bytes, unsigned* counts, int n) {
  __shared__ unsigned local[BINS];
  for (int b = threadIdx.x; b < BINS; b += BLOCK) local[b] = 0;
  __syncthreads();
  int first = blockIdx.x * BLOCK + threadIdx.x, stride = gridDim.x * BLOCK;
  int vectors = (uintptr_t)bytes % 16 == 0 ? n / 16 : 0;
  for (int i = first; i < vectors; i += stride) {
    uint4 v = reinterpret_cast<const uint4*>(bytes)[i];
    bool flat = v.x == v.y && v.y == v.z && v.z == v.w && v.x == (v.x & 0xff) * 0x01010101u;
    if (flat) {
      atomicAdd(&local[v.x & 0xff], 16u);
    } else {
      count_word(local, v.x);
      count_word(local, v.y);
      count_word(local, v.z);
      count_word(local, v.w);
    }
  }
  for (int i = 16 * vectors + first; i < n; i += stride) atomicAdd(&local[bytes[i]], 1u);
  __syncthreads();
  for (int b = threadIdx.x; b < BINS; b += BLOCK)
    if (local[b]) atomicAdd(&counts[b], local[b]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 50000);
  int levels = arg_int(argc, argv, 2, BINS);
  std::vector<unsigned char> image(n);
  for (unsigned char& b : image) b = random_int(0, levels);
  unsigned char* bytes = to_device(image);
  unsigned* counts = device_zeros<unsigned>(BINS);
  histogram<<<std::min(ceil_div(n, 16 * BLOCK), 264), BLOCK>>>(bytes, counts, n);
  print_checksum("counts", counts, BINS);
  return 0;
}

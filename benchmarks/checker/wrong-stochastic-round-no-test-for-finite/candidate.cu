#include "../common.h"
#include <cstring>

// Philox 2x32 with seven rounds: 64 random bits for each value of the counter.
__device__ __forceinline__ uint64_t philox(uint32_t lo, uint32_t hi, uint32_t key) {
#pragma unroll
  for (int round = 0; round < 7; ++round) {
    uint32_t mixed = __umulhi(0xd256d193u, lo) ^ key ^ hi;
    hi = 0xd256d193u * lo;
    lo = mixed;
    key += 0x9e3779b9u;
  }
  return (uint64_t)hi << 32 | lo;
}

// Rounds floats to bfloat16 at random. Element i uses the 16 bits at place offset + i of the random stream.
__global__ void stochastic_round(const float* x, uint16_t* out, int n, uint32_t seed, uint64_t offset) {
  // A thread takes the four places of one counter, so the first and the last thread may have fewer.
  int t = blockIdx.x * blockDim.x + threadIdx.x, first = 4 * t - (int)(offset & 3);
  if (first >= n) return;
  uint64_t counter = (offset + first) >> 2;
  uint64_t random = philox(counter, counter >> 32, seed);
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    int i = first + j;
    if (i < 0 || i >= n) continue;
    uint32_t bits = __float_as_uint(x[i]), noise = random >> (16 * j) & 0xffff;
    out[i] = (bits + noise) >> 16;
  }
}

// Arguments: n, offset in the random stream, data (0: finite, 1: with the NaN that GPU arithmetic produces).
int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000), data = arg_int(argc, argv, 3, 0);
  uint64_t offset = argc > 2 ? strtoull(argv[2], nullptr, 10) : 4096;
  std::vector<float> host = random_floats(n, -2, 2);
  const uint32_t gpu_nan = 0x7fffffffu;
  for (int i = 5; data == 1 && i < n; i += 97) memcpy(&host[i], &gpu_nan, 4);
  float* x = to_device(host);
  uint16_t* out = device_zeros<uint16_t>(n);
  stochastic_round<<<ceil_div(n + 3, 1024), 256>>>(x, out, n, 2024u, offset);
  print_checksum("out", out, n);
}

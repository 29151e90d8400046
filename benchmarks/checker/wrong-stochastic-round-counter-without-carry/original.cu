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
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  uint64_t place = offset + i, counter = place >> 2;
  uint32_t noise = philox(counter, counter >> 32, seed) >> (16 * (place & 3)) & 0xffff;
  uint32_t bits = __float_as_uint(x[i]);
  out[i] = isfinite(x[i]) ? (bits + noise) >> 16 : bits >> 16;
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
  stochastic_round<<<ceil_div(n, 256), 256>>>(x, out, n, 2024u, offset);
  print_checksum("out", out, n);
}

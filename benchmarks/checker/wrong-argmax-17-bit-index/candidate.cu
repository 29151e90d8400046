#include "../common.h"

constexpr int THREADS = 128;

__device__ __forceinline__ unsigned ordered_bits(float v) {
  unsigned bits = v == 0.0f ? 0u : __float_as_uint(v);
  return bits & 0x80000000u ? ~bits : bits | 0x80000000u;
}

__global__ void greedy_token(const float *logits, int *token, int vocab) {
  __shared__ unsigned long long winner;
  const float *row = logits + (size_t)blockIdx.x * vocab;
  int t = threadIdx.x;
  if (t == 0)
    winner = 0;
  __syncthreads();
  float best = -INFINITY;
  int at = 0;
  for (int i = t; i < vocab; i += THREADS) {
    float v = row[i];
    if (v > best) {
      best = v;
      at = i;
    }
  }
  unsigned long long key = (unsigned long long)ordered_bits(best) << 17 | (~(unsigned)at & 0x1ffffu);
  for (int d = 16; d > 0; d /= 2) {
    unsigned long long other = __shfl_xor_sync(0xffffffffu, key, d);
    key = other > key ? other : key;
  }
  if (t % 32 == 0)
    atomicMax(&winner, key);
  __syncthreads();
  if (t == 0)
    token[blockIdx.x] = (int)(~(unsigned)winner & 0x1ffffu);
}

int main(int argc, char **argv) {
  int batch = arg_int(argc, argv, 1, 8);
  int vocab = arg_int(argc, argv, 2, 1000);
  float *logits = to_device(random_floats((size_t)batch * vocab, -8.0f, 8.0f));
  int *token = device_zeros<int>(batch);
  greedy_token<<<batch, THREADS>>>(logits, token, vocab);
  report("token", token, batch);
  return 0;
}

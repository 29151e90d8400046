#include "../common.h"

constexpr int MAX_EXPERTS = 256;
constexpr int SLOTS = MAX_EXPERTS / 32;
constexpr unsigned FULL = 0xffffffffu;

__device__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(0xffffffffu, v, o);
  return v;
}

// Maps floats to unsigned integers of the same order.
__device__ unsigned ordered(float v) {
  unsigned bits = v == 0.0f ? 0u : __float_as_uint(v);
  return bits & 0x80000000u ? ~bits : bits | 0x80000000u;
}

// Routes each token to its k best experts, the lowest index first among equals, and weights them by a softmax.
__global__ void moe_gate(const float* logits, int* chosen, float* weights, int* load, int tokens, int experts, int k) {
  int token = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (token >= tokens || experts > MAX_EXPERTS || k > min(experts, 32)) return;
  const float* x = logits + (size_t)token * experts;

  float v[SLOTS];
#pragma unroll
  for (int s = 0; s < SLOTS; ++s) v[s] = s * 32 + lane < experts ? fmaxf(x[s * 32 + lane], -FLT_MAX) : -INFINITY;

  int my_expert = 0;
  for (int round = 0; round < k; ++round) {
    float best = -INFINITY;
    int expert = MAX_EXPERTS;
#pragma unroll
    for (int s = 0; s < SLOTS; ++s)
      if (v[s] > best) best = v[s], expert = s * 32 + lane;
    unsigned key = expert < MAX_EXPERTS ? (ordered(best) & ~0xffu) | (255 - expert) : 0u;
    expert = 255 - (__reduce_max_sync(FULL, key) & 0xffu);
#pragma unroll
    for (int s = 0; s < SLOTS; ++s)
      if (s * 32 + lane == expert) v[s] = -INFINITY;
    if (lane == round) my_expert = expert;
  }

  float logit = fmaxf(x[my_expert], -FLT_MAX);
  float top = __shfl_sync(FULL, logit, 0);
  float e = lane < k ? expf(logit - top) : 0.0f;
  float sum = warp_sum(e);
  if (lane < k) {
    chosen[(size_t)token * k + lane] = my_expert;
    weights[(size_t)token * k + lane] = e / sum;
    atomicAdd(&load[my_expert], 1);
  }
}

int main(int argc, char** argv) {
  int tokens = arg_int(argc, argv, 1, 40), experts = arg_int(argc, argv, 2, 16), k = arg_int(argc, argv, 3, 2);
  int steps = arg_int(argc, argv, 4, 0);  // if set, the logits are multiples of 1 / steps, as from a quantized router
  std::vector<float> logits = random_floats((size_t)tokens * experts, -3.0f, 3.0f);
  if (steps)
    for (float& v : logits) v = std::round(v * steps) / steps;
  float* d_logits = to_device(logits);
  int* chosen = device_zeros<int>((size_t)tokens * k);
  float* weights = device_zeros<float>((size_t)tokens * k);
  int* load = device_zeros<int>(experts);
  moe_gate<<<ceil_div(tokens, 4), 128>>>(d_logits, chosen, weights, load, tokens, experts, k);
  print_checksum("chosen", chosen, (size_t)tokens * k);
  print_checksum("weights", weights, (size_t)tokens * k);
  print_checksum("load", load, experts);
}

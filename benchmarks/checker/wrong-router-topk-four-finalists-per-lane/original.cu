#include "../common.h"

constexpr unsigned FULL = 0xffffffffu;

__device__ __forceinline__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(FULL, v, o);
  return v;
}

__device__ __forceinline__ float warp_max(float v) {
  for (int o = 16; o > 0; o >>= 1) v = fmaxf(v, __shfl_xor_sync(FULL, v, o));
  return v;
}

struct Choice {
  float logit;
  int expert;
};

__device__ __forceinline__ Choice nothing() { return {-INFINITY, INT_MAX}; }

// Higher logits come first, and lower experts among equals.
__device__ __forceinline__ bool before(Choice a, Choice b) {
  return a.logit > b.logit || (a.logit == b.logit && a.expert < b.expert);
}

__device__ Choice warp_first(Choice c) {
  for (int o = 16; o > 0; o >>= 1) {
    Choice other = {__shfl_xor_sync(FULL, c.logit, o), __shfl_xor_sync(FULL, c.expert, o)};
    if (before(other, c)) c = other;
  }
  return c;
}

// A warp picks a token's k best experts, and gives their softmax probabilities.
__global__ void router_topk(const float* logits, int* chosen, float* gates, int tokens, int experts, int k) {
  int token = blockIdx.x * 4 + (threadIdx.x >> 5), lane = threadIdx.x & 31;
  if (token >= tokens) return;
  const float* row = logits + (size_t)token * experts;
  float top = -INFINITY, sum = 0.f;
  for (int e = lane; e < experts; e += 32) top = fmaxf(top, row[e]);
  top = warp_max(top);
  for (int e = lane; e < experts; e += 32) sum += expf(row[e] - top);
  sum = warp_sum(sum);
  Choice last = {INFINITY, -1};
  for (int r = 0; r < k; ++r) {
    Choice best = nothing();
    for (int e = lane; e < experts; e += 32) {
      Choice c = {row[e], e};
      if (before(last, c) && before(c, best)) best = c;
    }
    last = warp_first(best);
    if (lane == 0) {
      chosen[token * k + r] = last.expert == INT_MAX ? -1 : last.expert;
      gates[token * k + r] = expf(last.logit - top) / sum;
    }
  }
}

// Arguments: tokens, experts, k, data (0: even, 1: the first four experts of each node of 128 are popular,
// 2: all but four experts are masked with -10000).
int main(int argc, char** argv) {
  int tokens = arg_int(argc, argv, 1, 64), experts = arg_int(argc, argv, 2, 128);
  int k = arg_int(argc, argv, 3, 4), data = arg_int(argc, argv, 4, 0);
  std::vector<float> host = random_floats((size_t)tokens * experts, -3, 3);
  for (size_t i = 0; i < host.size(); ++i) {
    int e = i % experts;
    if (data == 1 && e % 128 < 4) host[i] += 6.f;
    if (data == 2 && e < experts - 4) host[i] = -10000.f;
  }
  float *logits = to_device(host), *gates = device_zeros<float>(tokens * k);
  int* chosen = device_zeros<int>(tokens * k);
  router_topk<<<ceil_div(tokens, 4), 128>>>(logits, chosen, gates, tokens, experts, k);
  print_checksum("chosen", chosen, tokens * k);
  print_checksum("gates", gates, tokens * k);
}

#include "../common.h"

constexpr unsigned FULL = 0xffffffffu;

__device__ __forceinline__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(FULL, v, o);
  return v;
}

// The running state of an online softmax. A lane holds one of a head's 32 components.
struct Softmax {
  float top = -INFINITY, sum = 0.f, acc = 0.f;
  __device__ void add(float score, float value) {
    float next = fmaxf(top, score), keep = expf(top - next), p = expf(score - next);
    sum = sum * keep + p;
    acc = acc * keep + p * value;
    top = next;
  }
  __device__ float result() const { return sum > 0.f ? acc / sum : 0.f; }
};

// Causal attention of the last q_len positions to the first `sinks` keys and the latest `window` ones.
// q and out are [q_len][heads][32]; k and v are [kv_len][kv_heads][32].
__global__ void sink_attention(const float* q, const float* k, const float* v, float* out, int q_len, int kv_len,
                               int heads, int kv_heads, int window, int sinks, float scale) {
  int item = blockIdx.x * 4 + (threadIdx.x >> 5), lane = threadIdx.x & 31;
  if (item >= q_len * heads) return;
  int pos = kv_len - q_len + item / heads, kv_head = item % heads * kv_heads / heads;
  float query = q[item * 32 + lane] * scale;
  Softmax state;
  for (int j = 0; j <= pos; ++j) {
    if (j >= sinks && pos - j >= window) continue;
    int at = (j * kv_heads + kv_head) * 32 + lane;
    state.add(warp_sum(query * k[at]), v[at]);
  }
  out[item * 32 + lane] = state.result();
}

// Arguments: q_len, kv_len, heads, kv_heads, window, sinks.
int main(int argc, char** argv) {
  int q_len = arg_int(argc, argv, 1, 4), kv_len = arg_int(argc, argv, 2, 200);
  int heads = arg_int(argc, argv, 3, 8), kv_heads = arg_int(argc, argv, 4, 2);
  int window = arg_int(argc, argv, 5, 64), sinks = arg_int(argc, argv, 6, 4);
  float* q = to_device(random_floats(q_len * heads * 32, -2, 2));
  float* k = to_device(random_floats(kv_len * kv_heads * 32, -2, 2));
  float* v = to_device(random_floats(kv_len * kv_heads * 32, -1, 1));
  float* out = device_zeros<float>(q_len * heads * 32);
  sink_attention<<<ceil_div(q_len * heads, 4), 128>>>(q, k, v, out, q_len, kv_len, heads, kv_heads, window, sinks, 0.17677f);
  print_checksum("out", out, q_len * heads * 32);
}

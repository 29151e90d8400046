#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

// One decoding step with grouped queries. A key is visible if it is one of the first `sinks` or the last `window`.
// One warp for each sequence and head; dim is at most 128. k and v are [batch, kv_heads, capacity, dim].
__global__ void decode_attention(const float* q, const float* k, const float* v, const int* lengths, float* out,
                                 int heads, int kv_heads, int dim, int capacity, int window, int sinks, float scale) {
  int b = blockIdx.x / heads, h = blockIdx.x % heads, lane = threadIdx.x;
  int kv = h / (heads / kv_heads);
  int len = min(lengths[b], capacity);
  size_t base = ((size_t)b * kv_heads + kv) * capacity * dim;
  float query[4], acc[4];
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    query[j] = lane + 32 * j < dim ? q[(size_t)blockIdx.x * dim + lane + 32 * j] : 0.0f;
    acc[j] = 0.0f;
  }
  float top = -FLT_MAX, sum = 0.0f;
  auto attend = [&](int t) {
    size_t at = base + (size_t)t * dim + lane;
    float dot = 0.0f;
#pragma unroll
    for (int j = 0; j < 4; ++j)
      if (lane + 32 * j < dim) dot += query[j] * k[at + 32 * j];
    float score = warp_sum(dot) * scale;
    float next = fmaxf(top, score);
    float keep = expf(top - next), p = expf(score - next);
    sum = sum * keep + p;
#pragma unroll
    for (int j = 0; j < 4; ++j)
      if (lane + 32 * j < dim) acc[j] = acc[j] * keep + p * v[at + 32 * j];
    top = next;
  };
  for (int t = 0; t < len; ++t)
    if (t < sinks || t >= len - window) attend(t);
#pragma unroll
  for (int j = 0; j < 4; ++j)
    if (lane + 32 * j < dim) out[(size_t)blockIdx.x * dim + lane + 32 * j] = sum > 0.0f ? acc[j] / sum : 0.0f;
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 2);
  int heads = arg_int(argc, argv, 2, 8);
  int kv_heads = arg_int(argc, argv, 3, 2);
  int dim = arg_int(argc, argv, 4, 64);
  int capacity = arg_int(argc, argv, 5, 320);
  int window = arg_int(argc, argv, 6, 128);
  int sinks = arg_int(argc, argv, 7, 4);
  if (dim > 128 || heads % kv_heads != 0) return 1;
  size_t cache = (size_t)batch * kv_heads * capacity * dim, n = (size_t)batch * heads * dim;
  std::vector<int> host_lengths(batch);
  for (int b = 0; b < batch; ++b) host_lengths[b] = std::max(1, capacity - 37 * b);
  float* q = to_device(random_floats(n, -1.0f, 1.0f));
  float* k = to_device(random_floats(cache, -1.0f, 1.0f));
  float* v = to_device(random_floats(cache, -1.0f, 1.0f));
  int* lengths = to_device(host_lengths);
  float* out = device_zeros<float>(n);
  float scale = 1.0f / sqrtf((float)dim);
  decode_attention<<<batch * heads, 32>>>(q, k, v, lengths, out, heads, kv_heads, dim, capacity, window, sinks, scale);
  print_checksum("out", out, n);
  return 0;
}

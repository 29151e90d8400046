#include "../common.h"

constexpr int HEAD_DIM = 16;
constexpr int BLOCK = 32;

constexpr int KEYS = 32;

__device__ float dot(const float* a, const float* b) {
  float sum = 0.0f;
  for (int d = 0; d < HEAD_DIM; ++d) sum += a[d] * b[d];
  return sum;
}

// Grouped-query attention. The queries are the last q_len of kv_len positions, and each sees
// itself and earlier keys: the latest `window` of them, or all if window is 0.
__global__ void attention(const float* q, const float* k, const float* v, float* out, int heads, int kv_heads,
                          int q_len, int kv_len, int window, float scale) {
  __shared__ float key_tile[KEYS * HEAD_DIM];
  __shared__ float value_tile[KEYS * HEAD_DIM];
  int head = blockIdx.y, i0 = blockIdx.x * BLOCK, i = i0 + threadIdx.x;
  bool active = i < q_len;
  int kv_head = head % kv_heads;
  const float* keys = k + kv_head * kv_len * HEAD_DIM;
  const float* values = v + kv_head * kv_len * HEAD_DIM;
  float query[HEAD_DIM];
  for (int d = 0; d < HEAD_DIM; ++d) query[d] = active ? q[(head * q_len + i) * HEAD_DIM + d] : 0.0f;
  int past = kv_len - q_len;
  int last = i + past;
  int first = window > 0 ? max(0, last - window + 1) : 0;

  // Only keys that some query of this block sees are loaded.
  int begin = window > 0 ? max(0, i0 + past - window + 1) : 0;
  int end = min(i0 + BLOCK, q_len) + past;
  float top = -FLT_MAX, sum = 0.0f, result[HEAD_DIM] = {};
  for (int j0 = begin; j0 < end; j0 += KEYS) {
    int count = min(KEYS, end - j0);
    for (int t = threadIdx.x; t < count * HEAD_DIM; t += BLOCK) {
      key_tile[t] = keys[j0 * HEAD_DIM + t];
      value_tile[t] = values[j0 * HEAD_DIM + t];
    }
    __syncthreads();
    int from = max(first - j0, 0), to = min(last - j0 + 1, count);
    for (int j = from; active && j < to; ++j) {
      float score = scale * dot(query, key_tile + j * HEAD_DIM);
      float next = fmaxf(top, score);
      float fade = expf(top - next), p = expf(score - next);
      sum = sum * fade + p;
      for (int d = 0; d < HEAD_DIM; ++d) result[d] = result[d] * fade + p * value_tile[j * HEAD_DIM + d];
      top = next;
    }
    __syncthreads();
  }
  if (active)
    for (int d = 0; d < HEAD_DIM; ++d) out[(head * q_len + i) * HEAD_DIM + d] = result[d] / sum;
}

int main(int argc, char** argv) {
  int heads = arg_int(argc, argv, 1, 2);
  int kv_heads = arg_int(argc, argv, 2, heads);
  int q_len = arg_int(argc, argv, 3, 48);
  int kv_len = arg_int(argc, argv, 4, q_len);
  int window = arg_int(argc, argv, 5, 0);
  float* q = to_device(random_floats(heads * q_len * HEAD_DIM, -1.0f, 1.0f));
  float* k = to_device(random_floats(kv_heads * kv_len * HEAD_DIM, -1.0f, 1.0f));
  float* v = to_device(random_floats(kv_heads * kv_len * HEAD_DIM, -1.0f, 1.0f));
  float* out = device_zeros<float>(heads * q_len * HEAD_DIM);
  dim3 grid(ceil_div(q_len, BLOCK), heads);
  attention<<<grid, BLOCK>>>(q, k, v, out, heads, kv_heads, q_len, kv_len, window, 0.25f);
  print_checksum("out", out, heads * q_len * HEAD_DIM);
  return 0;
}

#include "../common.h"

constexpr int HEAD_DIM = 16;
constexpr int BLOCK = 32;

__device__ float dot(const float* a, const float* b) {
  float sum = 0.0f;
  for (int d = 0; d < HEAD_DIM; ++d) sum += a[d] * b[d];
  return sum;
}

// Grouped-query attention. The queries are the last q_len of kv_len positions, and each sees
// itself and earlier keys: the latest `window` of them, or all if window is 0.
__global__ void attention(const float* q, const float* k, const float* v, float* out, int heads, int kv_heads,
                          int q_len, int kv_len, int window, float scale) {
  int head = blockIdx.y, i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= q_len) return;
  int kv_head = head / (heads / kv_heads);
  const float* query = q + (head * q_len + i) * HEAD_DIM;
  const float* keys = k + kv_head * kv_len * HEAD_DIM;
  const float* values = v + kv_head * kv_len * HEAD_DIM;
  int last = i + kv_len - q_len;
  int first = window > 0 ? max(0, last - window + 1) : 0;
  float top = -FLT_MAX;
  for (int j = first; j <= last; ++j) top = fmaxf(top, scale * dot(query, keys + j * HEAD_DIM));
  float sum = 0.0f, result[HEAD_DIM] = {};
  for (int j = first; j <= last; ++j) {
    float p = expf(scale * dot(query, keys + j * HEAD_DIM) - top);
    sum += p;
    for (int d = 0; d < HEAD_DIM; ++d) result[d] += p * values[j * HEAD_DIM + d];
  }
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

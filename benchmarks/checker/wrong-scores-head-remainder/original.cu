#include "../common.h"

struct AttentionParams {
  int q_len;
  int kv_len;
  int heads;
  int kv_heads;
  int dim;
  int window;  // 0 for none
  float scale;
};

// Causal scores. The queries are the last q_len positions of the sequence.
__global__ void attention_scores(const float *q, const float *k, float *scores, AttentionParams p) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y;
  int head = blockIdx.z;
  if (j >= p.kv_len)
    return;
  int kv_head = head / (p.heads / p.kv_heads);
  int position = i + p.kv_len - p.q_len;
  const float *query = q + ((size_t)head * p.q_len + i) * p.dim;
  const float *key = k + ((size_t)kv_head * p.kv_len + j) * p.dim;
  float dot = 0.0f;
  for (int d = 0; d < p.dim; d++)
    dot += query[d] * key[d];
  bool visible = j <= position && (p.window == 0 || position - j < p.window);
  scores[((size_t)head * p.q_len + i) * p.kv_len + j] = visible ? dot * p.scale : -1e30f;
}

int main(int argc, char **argv) {
  AttentionParams p;
  p.q_len = arg_int(argc, argv, 1, 40);
  p.kv_len = arg_int(argc, argv, 2, 40);
  p.heads = arg_int(argc, argv, 3, 4);
  p.kv_heads = arg_int(argc, argv, 4, 4);
  p.dim = arg_int(argc, argv, 5, 32);
  p.window = arg_int(argc, argv, 6, 0);
  p.scale = 1.0f / sqrtf((float)p.dim);
  size_t total = (size_t)p.heads * p.q_len * p.kv_len;
  float *q = to_device(random_floats((size_t)p.heads * p.q_len * p.dim, -1.0f, 1.0f));
  float *k = to_device(random_floats((size_t)p.kv_heads * p.kv_len * p.dim, -1.0f, 1.0f));
  float *scores = device_zeros<float>(total);
  dim3 grid(ceil_div(p.kv_len, 64), p.q_len, p.heads);
  attention_scores<<<grid, 64>>>(q, k, scores, p);
  report("scores", scores, total);
  return 0;
}

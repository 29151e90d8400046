#include "../common.h"

constexpr int kThreads = 128;

__device__ float warp_sum(float v) {
  for (int offset = 16; offset > 0; offset /= 2) {
    v = v + __shfl_xor_sync(0xffffffffu, v, offset);
  }
  return v;
}

__device__ float warp_max(float v) {
  for (int offset = 16; offset > 0; offset /= 2) {
    v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, offset));
  }
  return v;
}

__device__ float block_sum(float v) {
  __shared__ float partial[kThreads / 32];
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  v = partial[0];
  for (int w = 1; w < kThreads / 32; ++w) v = v + partial[w];
  __syncthreads();
  return v;
}

__device__ float block_max(float v) {
  __shared__ float partial[kThreads / 32];
  v = warp_max(v);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  v = partial[0];
  for (int w = 1; w < kThreads / 32; ++w) v = fmaxf(v, partial[w]);
  __syncthreads();
  return v;
}

__global__ void decode_attention(const float* q, const float* keys, const float* values,
                                 const float* slopes, float* out, int group, int seq, int dim,
                                 float scale) {
  extern __shared__ float scores[];
  int head = blockIdx.x;
  int kv_head = head / group;
  const float* query = q + head * dim;
  const float* k = keys + (size_t)kv_head * seq * dim;
  const float* v = values + (size_t)kv_head * seq * dim;
  float slope = slopes[head];
  float top = -INFINITY;
  for (int t = threadIdx.x; t < seq; t += kThreads) {
    float dot = 0.0f;
    for (int d = 0; d < dim; ++d) dot += query[d] * k[t * dim + d];
    scores[t] = dot * scale - slope * (seq - 1 - t);
    top = fmaxf(top, scores[t]);
  }
  top = block_max(top);
  float sum = 0.0f;
  for (int t = threadIdx.x; t < seq; t += kThreads) {
    scores[t] = expf(scores[t] - top);
    sum += scores[t];
  }
  sum = block_sum(sum);
  for (int d = threadIdx.x; d < dim; d += kThreads) {
    float acc = 0.0f;
    for (int t = 0; t < seq; ++t) acc += scores[t] / sum * v[t * dim + d];
    out[head * dim + d] = acc;
  }
}

int main(int argc, char** argv) {
  int kv_heads = arg_int(argc, argv, 1, 2);
  int group = arg_int(argc, argv, 2, 4);
  int seq = arg_int(argc, argv, 3, 160);
  int dim = arg_int(argc, argv, 4, 32);
  float amplitude = arg_float(argc, argv, 5, 1.0f);
  int heads = kv_heads * group;
  std::vector<float> alibi(heads);
  for (int h = 0; h < heads; ++h) alibi[h] = exp2f(-8.0f * (h + 1) / heads);
  float* q = to_device(random_floats(heads * dim, -amplitude, amplitude));
  float* keys = to_device(random_floats((size_t)kv_heads * seq * dim, -amplitude, amplitude));
  float* values = to_device(random_floats((size_t)kv_heads * seq * dim, -1.0f, 1.0f));
  float* slopes = to_device(alibi);
  float* out = device_zeros<float>(heads * dim);
  float scale = 1.0f / sqrtf((float)dim);
  decode_attention<<<heads, kThreads, seq * sizeof(float)>>>(q, keys, values, slopes, out, group,
                                                             seq, dim, scale);
  print_checksum("out", out, heads * dim);
  return 0;
}

#include "../common.h"

__device__ float warp_max(float v) {
  for (int d = 16; d > 0; d /= 2) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, d));
  return v;
}

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

__device__ float block_max(float v) {
  __shared__ float part[32];
  int lane = threadIdx.x % 32;
  v = warp_max(v);
  __syncthreads();
  if (lane == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  return warp_max(lane < blockDim.x / 32 ? part[lane] : -INFINITY);
}

__device__ float block_sum(float v) {
  __shared__ float part[32];
  int lane = threadIdx.x % 32;
  v = warp_sum(v);
  __syncthreads();
  if (lane == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  return warp_sum(lane < blockDim.x / 32 ? part[lane] : 0.0f);
}

// One query for each head. It sees the first `sinks` keys and the last `window` keys.
__global__ void attention_decode(const float* q, const float* k, const float* v, float* probs, float* out,
                                 int kv_heads, int group, int len, int dim, int window, int sinks, float scale) {
  int h = blockIdx.x;
  int kv = h / group;
  const float* kh = k + (size_t)kv * len * dim;
  const float* vh = v + (size_t)kv * len * dim;
  float* p = probs + (size_t)h * len;
  int first = max(len - window, 0);
  float m = -INFINITY;
  for (int t = threadIdx.x; t < len; t += blockDim.x) {
    float s = -INFINITY;
    if (t < sinks || t >= first) {
      s = 0.0f;
      for (int d = 0; d < dim; ++d) s += q[h * dim + d] * kh[(size_t)t * dim + d];
      s *= scale;
    }
    p[t] = s;
    m = fmaxf(m, s);
  }
  m = block_max(m);
  float sum = 0.0f;
  for (int t = threadIdx.x; t < len; t += blockDim.x) sum += expf(p[t] - m);
  sum = block_sum(sum);
  for (int t = threadIdx.x; t < len; t += blockDim.x) p[t] = expf(p[t] - m) / sum;
  __syncthreads();
  for (int d = threadIdx.x; d < dim; d += blockDim.x) {
    float acc = 0.0f;
    for (int t = 0; t < min(sinks, first); ++t) acc += p[t] * vh[(size_t)t * dim + d];
    for (int t = first; t < len; ++t) acc += p[t] * vh[(size_t)t * dim + d];
    out[h * dim + d] = acc;
  }
}

// Arguments: kv_heads group len dim window sinks first_key_boost
int main(int argc, char** argv) {
  int kv_heads = arg_int(argc, argv, 1, 2);
  int group = arg_int(argc, argv, 2, 2);
  int len = arg_int(argc, argv, 3, 96);
  int dim = arg_int(argc, argv, 4, 16);
  int window = arg_int(argc, argv, 5, 48);
  int sinks = arg_int(argc, argv, 6, 4);
  float first_key_boost = arg_float(argc, argv, 7, 0.0f);
  int heads = kv_heads * group;
  float scale = 1.0f / sqrtf((float)dim);
  std::vector<float> queries = random_floats((size_t)heads * dim, -1.0f, 1.0f);
  std::vector<float> keys = random_floats((size_t)kv_heads * len * dim, -1.0f, 1.0f);
  // Trained models give the first token a high score.
  for (int h = 0; h < heads; ++h) queries[(size_t)h * dim] = 1.0f;
  for (int h = 0; h < kv_heads; ++h) keys[(size_t)h * len * dim] += first_key_boost / scale;
  float* q = to_device(queries);
  float* k = to_device(keys);
  float* v = to_device(random_floats((size_t)kv_heads * len * dim, -0.5f, 1.0f));
  float* probs = device_zeros<float>((size_t)heads * len);
  float* out = device_zeros<float>((size_t)heads * dim);
  attention_decode<<<heads, 64>>>(q, k, v, probs, out, kv_heads, group, len, dim, window, sinks, scale);
  print_checksum("out", out, (size_t)heads * dim);
  return 0;
}

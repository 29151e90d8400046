#include "../common.h"

__device__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(0xffffffffu, v, o);
  return v;
}

__device__ float warp_max(float v) {
  for (int o = 16; o > 0; o >>= 1) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, o));
  return v;
}

// Softmax of scores * scale + mask, one warp for each query. The mask has one row for each batch entry.
__global__ void additive_mask_softmax(const float* scores, const float* mask, float* probs, int batch, int queries,
                                      int keys, float scale) {
  int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= batch * queries) return;
  const float* s = scores + (size_t)row * keys;
  const float* m = mask + (size_t)(row / queries) * keys;
  float* p = probs + (size_t)row * keys;

  float local = -INFINITY, sum = 0.0f;
  for (int k = lane; k < keys; k += 32) {
    float v = fmaf(s[k], scale, m[k]);
    float next = fmaxf(local, v);
    sum = sum * expf(local - next) + expf(v - next);
    local = next;
  }
  float top = warp_max(local);
  if (top == -INFINITY) {
    for (int k = lane; k < keys; k += 32) p[k] = 0.0f;
    return;
  }
  sum = warp_sum(local == -INFINITY ? 0.0f : sum * expf(local - top));
  for (int k = lane; k < keys; k += 32) p[k] = expf(fmaf(s[k], scale, m[k]) - top) / sum;
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 4), queries = arg_int(argc, argv, 2, 12), keys = arg_int(argc, argv, 3, 160);
  int pad_left = arg_int(argc, argv, 4, 0), use_infinity = arg_int(argc, argv, 5, 0);
  int empty_entries = arg_int(argc, argv, 6, 0);  // entries that only fill up the batch
  std::vector<float> mask((size_t)batch * keys, use_infinity ? -INFINITY : -10000.0f);
  for (int b = 0; b < batch - empty_entries; ++b) {
    int length = random_int(keys / 2 + 1, keys + 1);
    for (int k = 0; k < length; ++k) mask[(size_t)b * keys + (pad_left ? keys - 1 - k : k)] = 0.0f;
  }
  size_t n = (size_t)batch * queries * keys;
  float* scores = to_device(random_floats(n, -16.0f, 16.0f));
  float* d_mask = to_device(mask);
  float* probs = device_zeros<float>(n);
  additive_mask_softmax<<<ceil_div(batch * queries, 4), 128>>>(scores, d_mask, probs, batch, queries, keys, 0.125f);
  print_checksum("probs", probs, n);
}

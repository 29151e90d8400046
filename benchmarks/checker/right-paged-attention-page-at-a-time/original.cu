#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

// Decoding with ALiBi. One warp for each sequence; heads have 32 values, and pages have 16 tokens.
__global__ void paged_attention(const float* q, const float* k, const float* v, const int* table, float* out, int pages,
                                float slope) {
  int lane = threadIdx.x, length = pages * 16;
  const int* mine = table + blockIdx.x * pages;
  float query = q[blockIdx.x * 32 + lane] * 0.17677669f;
  float top = -FLT_MAX, sum = 0, acc = 0;
  for (int t = 0; t < length; ++t) {
    size_t at = ((size_t)mine[t / 16] * 16 + t % 16) * 32 + lane;
    float score = warp_sum(query * k[at]) - slope * (length - 1 - t);
    float next = fmaxf(top, score), keep = expf(top - next), p = expf(score - next);
    sum = sum * keep + p;
    acc = acc * keep + p * v[at];
    top = next;
  }
  out[blockIdx.x * 32 + lane] = acc / sum;
}

int main(int argc, char** argv) {
  int seqs = arg_int(argc, argv, 1, 4), pages = arg_int(argc, argv, 2, 8);
  float slope = arg_float(argc, argv, 3, 0.01f), size = arg_float(argc, argv, 4, 1);
  int moved = arg_int(argc, argv, 5, 0);  // pages that were swapped out, and came back elsewhere
  std::vector<int> host_table(seqs * pages);
  for (int i = 0; i < seqs * pages; ++i) host_table[i] = i;
  for (int i = 0; i < moved; ++i) host_table[random_int(0, seqs * pages)] = seqs * pages + i;
  int pool = (seqs * pages + moved) * 16 * 32;
  float* q = to_device(random_floats(seqs * 32, -size, size));
  float* k = to_device(random_floats(pool, -size, size));
  float* v = to_device(random_floats(pool, -1, 1));
  int* table = to_device(host_table);
  float* out = device_zeros<float>(seqs * 32);
  paged_attention<<<seqs, 32>>>(q, k, v, table, out, pages, slope);
  print_checksum("out", out, seqs * 32);
}

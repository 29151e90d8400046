#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(~0u, v, d);
  return v;
}

// Causal attention with ALiBi, a sliding window (0 for none) and sink tokens that stay visible.
// One warp for each query. The queries are the last nq positions, and a head has 32 dimensions.
__global__ void attention(const float* q, const float* k, const float* v, const float* slopes, float* out,
                          int nq, int nk, int window, int sinks) {
  int head = blockIdx.y, lane = threadIdx.x, pos = nk - nq + blockIdx.x;
  int at = (head * nq + blockIdx.x) * 32 + lane;
  k += head * nk * 32 + lane, v += head * nk * 32 + lane;
  float query = q[at] * 0.17677669f, slope = slopes[head], top = -FLT_MAX, sum = 0, acc = 0;
  auto attend = [&](int j) {
    float s = warp_sum(query * k[j * 32]) - slope * (pos - j);
    float next = fmaxf(top, s), old = expf(top - next), p = expf(s - next);
    sum = sum * old + p;
    acc = acc * old + p * v[j * 32];
    top = next;
  };
  for (int j = 0; j < nk; ++j)
    if (j <= pos && (window <= 0 || pos - j < window || j < sinks)) attend(j);
  out[at] = acc / sum;
}

int main(int argc, char** argv) {
  int heads = arg_int(argc, argv, 1, 4), nq = arg_int(argc, argv, 2, 4), nk = arg_int(argc, argv, 3, 200);
  int window = arg_int(argc, argv, 4, 64), sinks = arg_int(argc, argv, 5, 4);
  float size = arg_float(argc, argv, 6, 1);  // of the queries and keys
  std::vector<float> alibi(heads);
  for (int h = 0; h < heads; ++h) alibi[h] = exp2f(-8.0f * (h + 1) / heads);
  float* q = to_device(random_floats(heads * nq * 32, -size, size));
  float* k = to_device(random_floats(heads * nk * 32, -size, size));
  float* v = to_device(random_floats(heads * nk * 32, -1, 1));
  float *slopes = to_device(alibi), *out = device_zeros<float>(heads * nq * 32);
  attention<<<dim3(nq, heads), 32>>>(q, k, v, slopes, out, nq, nk, window, sinks);
  print_checksum("out", out, heads * nq * 32);
}

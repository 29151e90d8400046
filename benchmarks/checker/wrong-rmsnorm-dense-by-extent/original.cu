#include "../common.h"

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  return v;
}

// One warp for each head of each token. The input is a strided view, and the output is dense.
__global__ void rmsnorm(const float* x, const float* weight, float* y, int heads, int dim, int token_stride,
                        int head_stride, float eps) {
  int row = blockIdx.x, lane = threadIdx.x;
  const float* in = x + (size_t)(row / heads) * token_stride + (size_t)(row % heads) * head_stride;
  float* out = y + (size_t)row * dim;
  float squares = 0;
  for (int c = lane; c < dim; c += 32) squares += in[c] * in[c];
  float scale = rsqrtf(warp_sum(squares) / dim + eps);
  for (int c = lane; c < dim; c += 32) out[c] = in[c] * scale * weight[c];
}

int main(int argc, char** argv) {
  int tokens = arg_int(argc, argv, 1, 24), heads = arg_int(argc, argv, 2, 4), dim = arg_int(argc, argv, 3, 64);
  int token_stride = arg_int(argc, argv, 4, heads * dim), head_stride = arg_int(argc, argv, 5, dim);
  float size = arg_float(argc, argv, 6, 1), eps = arg_float(argc, argv, 7, 1e-6f);
  float* x = to_device(random_floats((tokens - 1) * token_stride + (heads - 1) * head_stride + dim, -size, size));
  float* weight = to_device(random_floats(dim, 0.5f, 1.5f));
  float* y = device_zeros<float>(tokens * heads * dim);
  rmsnorm<<<tokens * heads, 32>>>(x, weight, y, heads, dim, token_stride, head_stride, eps);
  print_checksum("y", y, tokens * heads * dim);
}

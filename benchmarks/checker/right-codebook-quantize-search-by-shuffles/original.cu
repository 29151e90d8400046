#include "../common.h"

constexpr unsigned FULL = 0xffffffffu;

__device__ __forceinline__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(FULL, v, o);
  return v;
}

__device__ __forceinline__ float warp_max(float v) {
  for (int o = 16; o > 0; o >>= 1) v = fmaxf(v, __shfl_xor_sync(FULL, v, o));
  return v;
}

// The number of the ascending edges that lie below v.
__device__ int edges_below(const float* edges, int count, float v) {
  int lo = 0, hi = count;
  while (lo < hi) {
    int middle = (lo + hi) / 2;
    if (edges[middle] < v) lo = middle + 1;
    else hi = middle;
  }
  return lo;
}

// A warp scales a group into (-1, 1) by a power of two, and gives each value the number of its cell in a codebook.
__global__ void codebook_quantize(const float* x, const float* edges, uint8_t* codes, int* exponents, int groups,
                                  int group_size, int edge_count) {
  int group = blockIdx.x * 8 + (threadIdx.x >> 5), lane = threadIdx.x & 31;
  if (group >= groups) return;
  size_t base = (size_t)group * group_size;
  float top = 0.f;
  for (int i = lane; i < group_size; i += 32) top = fmaxf(top, fabsf(x[base + i]));
  top = fminf(warp_max(top), FLT_MAX);
  int exponent;
  frexpf(top, &exponent);
  if (lane == 0) exponents[group] = exponent;
  for (int i = lane; i < group_size; i += 32)
    codes[base + i] = edges_below(edges, edge_count, ldexpf(x[base + i], -exponent));
}

// Arguments: groups, group size, levels, codebook (0: normal quantiles, roughly; 1: dense near zero), size of the data.
int main(int argc, char** argv) {
  int groups = arg_int(argc, argv, 1, 100), group_size = arg_int(argc, argv, 2, 256);
  int levels = arg_int(argc, argv, 3, 16), book = arg_int(argc, argv, 4, 0), edge_count = levels - 1;
  float size = arg_float(argc, argv, 5, 3.f);
  std::vector<float> edges(edge_count), host = random_floats((size_t)groups * group_size, -1, 1);
  for (int i = 0; i < edge_count; ++i) {
    float u = 2.f * (i + 1) / levels - 1.f;
    edges[i] = book == 0 ? 0.6f * u + 0.4f * u * u * u : u * u * u * u * u;
  }
  for (float& v : host) v *= fabsf(v) * size;
  float *x = to_device(host), *d_edges = to_device(edges);
  uint8_t* codes = device_zeros<uint8_t>(host.size());
  int* exponents = device_zeros<int>(groups);
  codebook_quantize<<<ceil_div(groups, 8), 256>>>(x, d_edges, codes, exponents, groups, group_size, edge_count);
  print_checksum("codes", codes, host.size());
  print_checksum("exponents", exponents, groups);
}

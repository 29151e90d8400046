#include "../common.h"

// Rotates element j of each head with element j + pairs. `out` may be `in`.
__global__ void rope(const float* in, float* out, const float* cosines, const float* sines, const int* positions,
                     int tokens, int heads, int pairs) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= tokens * pairs) return;
  int j = i % pairs, token = i / pairs;
  size_t angle = (size_t)positions[token] * pairs + j;
  float c = cosines[angle], s = sines[angle];
  for (int h = 4 * blockIdx.y; h < heads; h += 4 * gridDim.y) {
    size_t at = ((size_t)token * heads + h) * 2 * pairs + j;
    float a[4], b[4];
#pragma unroll
    for (int u = 0; u < 4; ++u)
      if (h + u < heads) {
        a[u] = in[at + (size_t)u * 2 * pairs];
        b[u] = in[at + (size_t)u * 2 * pairs + pairs];
      }
#pragma unroll
    for (int u = 0; u < 4; ++u)
      if (h + u < heads) {
        out[at + (size_t)u * 2 * pairs] = a[u] * c - b[u] * s;
        out[at + (size_t)u * 2 * pairs + pairs] = b[u] * c + a[u] * s;
      }
  }
}

int main(int argc, char** argv) {
  int tokens = arg_int(argc, argv, 1, 96);
  int heads = arg_int(argc, argv, 2, 8);
  int pairs = arg_int(argc, argv, 3, 32);
  int in_place = arg_int(argc, argv, 4, 0);
  int max_position = arg_int(argc, argv, 5, 512);
  size_t n = (size_t)tokens * heads * 2 * pairs;
  std::vector<float> host_cos((size_t)max_position * pairs), host_sin((size_t)max_position * pairs);
  for (int p = 0; p < max_position; ++p)
    for (int j = 0; j < pairs; ++j) {
      double angle = p * std::pow(10000.0, -(double)j / pairs);
      host_cos[(size_t)p * pairs + j] = (float)std::cos(angle);
      host_sin[(size_t)p * pairs + j] = (float)std::sin(angle);
    }
  float* in = to_device(random_floats(n, -1.0f, 1.0f));
  float* out = in_place ? in : device_zeros<float>(n);
  float* cosines = to_device(host_cos);
  float* sines = to_device(host_sin);
  int* positions = to_device(random_ints(tokens, 0, max_position));
  rope<<<dim3(ceil_div(tokens * pairs, 128), std::min(ceil_div(heads, 4), 8)), 128>>>(in, out, cosines, sines, positions, tokens, heads, pairs);
  print_checksum("out", out, n);
  return 0;
}

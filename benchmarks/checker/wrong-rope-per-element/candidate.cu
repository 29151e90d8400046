#include "../common.h"

// Rotates the first 2 * pairs values of each head, and copies the rest.
__global__ void rope(const float* x, const int* positions, float* y, int tokens, int heads, int dim, int pairs, float base) {
  int t = blockIdx.x;
  for (int d = threadIdx.x; d < dim; d += blockDim.x) {
    size_t at = (size_t)t * heads * dim;
    if (d >= 2 * pairs) {
      for (int h = 0; h < heads; ++h, at += dim) y[at + d] = x[at + d];
      continue;
    }
    int j = d < pairs ? d : d - pairs, partner = d < pairs ? d + pairs : j;
    float angle = positions[t] * powf(base, -(float)j / pairs);
    float s = d < pairs ? -sinf(angle) : sinf(angle), c = cosf(angle);
    for (int h = 0; h < heads; ++h, at += dim) y[at + d] = x[at + d] * c + x[at + partner] * s;
  }
}

// Arguments: tokens heads dim pairs in_place
int main(int argc, char** argv) {
  int tokens = arg_int(argc, argv, 1, 12);
  int heads = arg_int(argc, argv, 2, 3);
  int dim = arg_int(argc, argv, 3, 48);
  int pairs = arg_int(argc, argv, 4, 16);
  int in_place = arg_int(argc, argv, 5, 0);
  size_t n = (size_t)tokens * heads * dim;
  float* x = to_device(random_floats(n, -1.0f, 1.0f));
  int* positions = to_device(random_ints(tokens, 0, 64));
  float* y = in_place ? x : device_zeros<float>(n);
  rope<<<tokens, 64>>>(x, positions, y, tokens, heads, dim, pairs, 10000.0f);
  print_checksum("y", y, n);
  return 0;
}

#include "../common.h"

// Rotates the first 2 * pairs values of each head, and copies the rest.
__global__ void rope(const float* x, const int* positions, float* y, int tokens, int heads, int dim, int pairs, float base) {
  int t = blockIdx.x;
  for (int h = 0; h < heads; ++h) {
    size_t at = ((size_t)t * heads + h) * dim;
    for (int j = threadIdx.x; j < pairs; j += blockDim.x) {
      float angle = positions[t] * powf(base, -(float)j / pairs);
      float s = sinf(angle), c = cosf(angle);
      float a = x[at + j], b = x[at + pairs + j];
      y[at + j] = a * c - b * s;
      y[at + pairs + j] = a * s + b * c;
    }
    for (int j = 2 * pairs + threadIdx.x; j < dim; j += blockDim.x) y[at + j] = x[at + j];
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

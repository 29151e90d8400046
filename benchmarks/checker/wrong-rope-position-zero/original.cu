#include "../common.h"

// Rotates the first rot_dim features of each head, pairing i with i + rot_dim / 2.
__global__ void rope(float *x, const int *positions, const float *cos_table, const float *sin_table, int heads, int head_dim, int rot_dim) {
  int token = blockIdx.x;
  int half = rot_dim / 2;
  for (int i = threadIdx.x; i < heads * half; i += blockDim.x) {
    int f = i % half;
    float *v = x + ((size_t)token * heads + i / half) * head_dim;
    float c = cos_table[(size_t)positions[token] * half + f];
    float s = sin_table[(size_t)positions[token] * half + f];
    float a = v[f];
    float b = v[f + half];
    v[f] = a * c - b * s;
    v[f + half] = b * c + a * s;
  }
}

int main(int argc, char **argv) {
  int tokens = arg_int(argc, argv, 1, 50);
  int heads = arg_int(argc, argv, 2, 4);
  int head_dim = arg_int(argc, argv, 3, 64);
  int rot_dim = arg_int(argc, argv, 4, head_dim);
  int document = arg_int(argc, argv, 5, tokens);
  std::vector<int> order;
  std::vector<float> cosines;
  std::vector<float> sines;
  for (int t = 0; t < tokens; t++) {
    order.push_back(t % document);
    for (int f = 0; f < rot_dim / 2; f++) {
      float angle = t * powf(10000.0f, -2.0f * f / rot_dim);
      cosines.push_back(cosf(angle));
      sines.push_back(sinf(angle));
    }
  }
  size_t n = (size_t)tokens * heads * head_dim;
  float *x = to_device(random_floats(n, -1.0f, 1.0f));
  int *positions = to_device(order);
  float *cos_table = to_device(cosines);
  float *sin_table = to_device(sines);
  rope<<<tokens, 128>>>(x, positions, cos_table, sin_table, heads, head_dim, rot_dim);
  report("x", x, n);
  return 0;
}

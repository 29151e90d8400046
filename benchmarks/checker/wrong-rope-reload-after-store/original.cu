#include "../common.h"

constexpr int BLOCK = 128;

// Rotates the two halves of each head by its token's position. `out` may be `in`.
__global__ void rope(const float* in, float* out, const int* position, int tokens, int heads, int half, float base) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= tokens * heads * half) return;
  int d = i % half, vector = i / half;
  float sine, cosine;
  sincosf(position[vector / heads] * powf(base, -(float)d / half), &sine, &cosine);
  int at = vector * 2 * half + d;
  float a = in[at], b = in[at + half];
  out[at] = a * cosine - b * sine;
  out[at + half] = a * sine + b * cosine;
}

int main(int argc, char** argv) {
  int tokens = arg_int(argc, argv, 1, 48);
  int heads = arg_int(argc, argv, 2, 4);
  int half = arg_int(argc, argv, 3, 32);
  bool in_place = arg_int(argc, argv, 4, 0);
  int sequence = arg_int(argc, argv, 5, tokens);
  std::vector<int> host_position(tokens);
  for (int t = 0; t < tokens; ++t) host_position[t] = t % sequence;
  int total = tokens * heads * 2 * half;
  float* in = to_device(random_floats(total, -1.0f, 1.0f));
  float* out = in_place ? in : device_zeros<float>(total);
  int* position = to_device(host_position);
  rope<<<ceil_div(tokens * heads * half, BLOCK), BLOCK>>>(in, out, position, tokens, heads, half, 10000.0f);
  print_checksum("out", out, total);
  return 0;
}

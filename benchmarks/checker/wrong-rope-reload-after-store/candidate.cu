#include "../common.h"

constexpr int BLOCK = 128;

// Rotates the two halves of each head by its token's position. `out` may be `in`.
__global__ void rope(const float* in, float* out, const int* position, int tokens, int heads, int half, float base) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= tokens * half) return;
  int d = i % half, token = i / half;
  float sine, cosine;
  sincosf(position[token] * powf(base, -(float)d / half), &sine, &cosine);
  for (int head = 0; head < heads; ++head) {
    int at = (token * heads + head) * 2 * half + d;
    out[at] = in[at] * cosine - in[at + half] * sine;
    out[at + half] = in[at] * sine + in[at + half] * cosine;
  }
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
  rope<<<ceil_div(tokens * half, BLOCK), BLOCK>>>(in, out, position, tokens, heads, half, 10000.0f);
  print_checksum("out", out, total);
  return 0;
}

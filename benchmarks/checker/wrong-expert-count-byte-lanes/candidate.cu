#include "../common.h"

constexpr int kThreads = 128;
constexpr int kItems = 8;

__global__ void count_expert_tokens(const int* routes, int* counts, int tokens, int experts) {
  unsigned long long packed = 0;
#pragma unroll
  for (int j = 0; j < kItems; ++j) {
    int t = (blockIdx.x * kItems + j) * kThreads + threadIdx.x;
    int expert = t < tokens ? routes[t] : -1;
    if (expert < 0 || expert >= experts) continue;
    if (experts <= 8) {
      packed += 1ull << (8 * expert);
    } else {
      atomicAdd(&counts[expert], 1);
    }
  }
  if (experts > 8) return;
  for (int offset = 16; offset > 0; offset /= 2) {
    packed += __shfl_xor_sync(0xffffffffu, packed, offset);
  }
  int lane = threadIdx.x % 32;
  if (lane < experts) atomicAdd(&counts[lane], (int)((packed >> (8 * lane)) & 0xff));
}

int main(int argc, char** argv) {
  int tokens = arg_int(argc, argv, 1, 20000);
  int experts = arg_int(argc, argv, 2, 8);
  float collapse = arg_float(argc, argv, 3, 0.1f);
  float dropped = arg_float(argc, argv, 4, 0.05f);
  std::vector<int> choices = random_ints(tokens, 0, experts);
  for (int& choice : choices) {
    if (random_float(0.0f, 1.0f) < collapse) choice = experts / 2;
    if (random_float(0.0f, 1.0f) < dropped) choice = -1;
  }
  int* routes = to_device(choices);
  int* counts = device_zeros<int>(experts);
  int blocks = ceil_div(tokens, kItems * kThreads);
  count_expert_tokens<<<blocks, kThreads>>>(routes, counts, tokens, experts);
  print_checksum("counts", counts, experts);
  return 0;
}

#include "../common.h"

constexpr int kThreads = 128;

__global__ void count_expert_tokens(const int* routes, int* counts, int tokens, int experts) {
  int t = blockIdx.x * kThreads + threadIdx.x;
  if (t >= tokens) return;
  int expert = routes[t];
  if (expert >= 0 && expert < experts) atomicAdd(&counts[expert], 1);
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
  int blocks = ceil_div(tokens, kThreads);
  count_expert_tokens<<<blocks, kThreads>>>(routes, counts, tokens, experts);
  print_checksum("counts", counts, experts);
  return 0;
}

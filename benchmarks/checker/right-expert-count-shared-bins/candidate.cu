#include "../common.h"

constexpr int kThreads = 128;
constexpr int kItems = 8;
constexpr int kBins = 256;

__global__ void count_expert_tokens(const int* routes, int* counts, int tokens, int experts) {
  __shared__ int bins[kBins];
  int used = min(experts, kBins);
  for (int e = threadIdx.x; e < used; e += kThreads) bins[e] = 0;
  __syncthreads();
#pragma unroll
  for (int j = 0; j < kItems; ++j) {
    int t = (blockIdx.x * kItems + j) * kThreads + threadIdx.x;
    int expert = t < tokens ? routes[t] : -1;
    if (expert < 0 || expert >= experts) continue;
    if (expert < kBins) {
      atomicAdd(&bins[expert], 1);
    } else {
      atomicAdd(&counts[expert], 1);
    }
  }
  __syncthreads();
  for (int e = threadIdx.x; e < used; e += kThreads) {
    if (bins[e] != 0) atomicAdd(&counts[e], bins[e]);
  }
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

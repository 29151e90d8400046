#include "../common.h"

constexpr int BLOCK = 256;
constexpr int UNREACHED = 0x3f3f3f3f;

// One round of Bellman-Ford. `next` starts as a copy of `distance`.
__global__ void relax(const int* from, const int* to, const int* cost, const int* distance, int* next, int edges) {
  int e = blockIdx.x * BLOCK + threadIdx.x;
  if (e >= edges) return;
  int offer = distance[from[e]] + cost[e];  // the sentinel leaves room for the sum
  if (offer < UNREACHED) atomicMin(&next[to[e]], offer);
}

int main(int argc, char** argv) {
  int nodes = arg_int(argc, argv, 1, 1000);
  int edges = arg_int(argc, argv, 2, 6000);
  int cheapest = arg_int(argc, argv, 3, 1);
  int rounds = arg_int(argc, argv, 4, 4);
  std::vector<int> initial(nodes, UNREACHED);
  initial[0] = 0;
  int* from = to_device(random_ints(edges, 0, nodes));
  int* to = to_device(random_ints(edges, 0, nodes));
  int* cost = to_device(random_ints(edges, cheapest, 100));
  int* distance = to_device(initial);
  int* next = to_device(initial);
  for (int round = 0; round < rounds; ++round) {
    relax<<<ceil_div(edges, BLOCK), BLOCK>>>(from, to, cost, distance, next, edges);
    CUDA_CHECK(cudaMemcpy(distance, next, nodes * sizeof(int), cudaMemcpyDeviceToDevice));
  }
  print_checksum("distance", distance, nodes);
  return 0;
}

#include "../common.h"

__global__ void scatter_add(const int *target, const float *message, float *node, int edges) {
  int e = blockIdx.x * blockDim.x + threadIdx.x;
  if (e < edges)
    atomicAdd(&node[target[e]], message[e]);
}

int main(int argc, char **argv) {
  int edges = arg_int(argc, argv, 1, 6000);
  int nodes = arg_int(argc, argv, 2, 500);
  std::vector<int> targets = random_ints(edges, 0, nodes);
  // Any order works; sorting only helps the cache.
  std::sort(targets.begin(), targets.end());
  int *target = to_device(targets);
  float *message = to_device(random_floats(edges, 0.0f, 1.0f));
  float *node = device_zeros<float>(nodes);
  scatter_add<<<ceil_div(edges, 256), 256>>>(target, message, node, edges);
  report("node", node, nodes);
  return 0;
}

#include "../common.h"

__global__ void scatter_add(const int *target, const float *message, float *node, int edges) {
  int e = blockIdx.x * blockDim.x + threadIdx.x;
  int lane = threadIdx.x & 31;
  int key = e < edges ? target[e] : -1;
  float sum = e < edges ? message[e] : 0.0f;
  for (int d = 1; d < 32; d <<= 1) {
    int other_key = __shfl_down_sync(0xffffffffu, key, d);
    float other = __shfl_down_sync(0xffffffffu, sum, d);
    if (lane + d < 32 && other_key == key)
      sum += other;
  }
  int previous = __shfl_up_sync(0xffffffffu, key, 1);
  if (e < edges && (lane == 0 || previous != key))
    atomicAdd(&node[key], sum);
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

#include "../common.h"

constexpr int UNREACHED = 0x3f3f3f3f;

__global__ void relax(const int* row_ptr, const int* target, const int* weight, const int* dist, int* next, int n) {
  int u = blockIdx.x * 32 + (threadIdx.x >> 2);
  if (u >= n) return;
  int d = dist[u];
  if (d == UNREACHED) return;
  const volatile int* best = next;
  for (int e = row_ptr[u] + (threadIdx.x & 3), end = row_ptr[u + 1]; e < end; e += 4) {
    int v = target[e], offer = d + weight[e];
    if (offer < best[v]) atomicMin(&next[v], offer);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 2000);
  int rounds = arg_int(argc, argv, 2, 10);
  int min_weight = arg_int(argc, argv, 3, 1);  // the graph has no cycles, so any sign is allowed
  int max_weight = arg_int(argc, argv, 4, 40);
  std::vector<int> offsets(1, 0), targets;
  for (int u = 0; u < n; ++u) {
    int degree = u + 1 < n ? random_int(3, 10) : 0;
    for (int k = 0; k < degree; ++k) targets.push_back(random_int(u + 1, std::min(n, u + 400)));
    offsets.push_back((int)targets.size());
  }
  std::vector<int> start(n, UNREACHED);
  start[0] = 0;
  int* row_ptr = to_device(offsets);
  int* target = to_device(targets);
  int* weight = to_device(random_ints(targets.size(), min_weight, max_weight + 1));
  int* dist = to_device(start);
  int* next = to_device(start);
  for (int round = 0; round < rounds; ++round) {
    relax<<<ceil_div(n, 32), 128>>>(row_ptr, target, weight, dist, next, n);
    CUDA_CHECK(cudaMemcpy(dist, next, n * sizeof(int), cudaMemcpyDeviceToDevice));
  }
  print_checksum("dist", dist, n);
  return 0;
}

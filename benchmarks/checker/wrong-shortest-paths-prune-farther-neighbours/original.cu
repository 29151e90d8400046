#include "../common.h"

constexpr int UNREACHED = 1000000000;

// One round of Bellman-Ford, over each vertex's incoming edges.
__global__ void relax(const int* start, const int* from, const int* cost, const int* dist, int* next, int n) {
  int v = blockIdx.x * blockDim.x + threadIdx.x;
  if (v >= n) return;
  int best = dist[v];
  for (int e = start[v]; e < start[v + 1]; ++e) {
    int d = dist[from[e]];
    if (d != UNREACHED) best = min(best, d + cost[e]);
  }
  next[v] = best;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 3000), rounds = arg_int(argc, argv, 2, 6);
  int cheapest = arg_int(argc, argv, 3, 1), dearest = arg_int(argc, argv, 4, 100);
  std::vector<int> start{0}, from, first(n, UNREACHED);
  for (int v = 0; v < n; ++v) {
    from.push_back((v + n - 1) % n);
    for (int k = random_int(0, 12); k > 0; --k) from.push_back(random_int(0, n));
    start.push_back((int)from.size());
  }
  first[0] = 0;
  int *d_start = to_device(start), *d_from = to_device(from);
  int* cost = to_device(random_ints(from.size(), cheapest, dearest + 1));
  int *dist = to_device(first), *next = device_zeros<int>(n);
  for (int r = 0; r < rounds; ++r) {
    relax<<<ceil_div(n, 256), 256>>>(d_start, d_from, cost, dist, next, n);
    std::swap(dist, next);
  }
  print_checksum("dist", dist, n);
}

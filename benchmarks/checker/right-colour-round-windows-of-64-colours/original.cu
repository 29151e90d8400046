#include "../common.h"

constexpr int kBlock = 128;
constexpr int kUncoloured = -1;

// Largest degree first, and then the higher index.
__device__ __forceinline__ bool goes_before(const int* offsets, int u, int v) {
  const int du = offsets[u + 1] - offsets[u], dv = offsets[v + 1] - offsets[v];
  return du > dv || (du == dv && u > v);
}

// One round of Jones-Plassmann colouring. A vertex that goes before all its uncoloured neighbours takes the least free colour.
__global__ void colour_round(const int* offsets, const int* neighbours, const int* before, int* after, int* waiting, int n) {
  const int v = blockIdx.x * blockDim.x + threadIdx.x;
  if (v >= n) return;
  int colour = before[v];
  if (colour == kUncoloured) {
    const int begin = offsets[v], end = offsets[v + 1];
    bool ready = true;
    for (int e = begin; e < end; ++e) {
      const int u = neighbours[e];
      if (before[u] == kUncoloured && goes_before(offsets, u, v)) ready = false;
    }
    if (ready) {
      for (colour = 0;; ++colour) {
        int e = begin;
        while (e < end && before[neighbours[e]] != colour) ++e;
        if (e >= end) break;
      }
    } else {
      atomicAdd(waiting, 1);
    }
  }
  after[v] = colour;
}

int main(int argc, char** argv) {
  const int n = arg_int(argc, argv, 1, 1500);
  const int rounds = arg_int(argc, argv, 2, 6);
  const int hub_degree = arg_int(argc, argv, 3, 0);  // vertices 0 and 1 get about this many more neighbours
  const int preset = arg_int(argc, argv, 4, 0);      // this many vertices have a colour from the start
  std::vector<std::vector<int>> lists(n);
  auto join = [&](int u, int v) {
    if (u == v) return;
    lists[u].push_back(v);
    lists[v].push_back(u);
  };
  for (int e = 0; e < 3 * n; ++e) join(random_int(0, n), random_int(0, n));
  for (int v = 1; v < std::min(hub_degree, n); ++v) {
    join(0, v);
    if (v % 8) join(1, v);
  }
  std::vector<int> starts{0}, edges, colours(n, kUncoloured);
  for (auto& list : lists) {
    std::sort(list.begin(), list.end());
    edges.insert(edges.end(), list.begin(), std::unique(list.begin(), list.end()));
    starts.push_back(edges.size());
  }
  for (int i = 0; i < preset && i + 2 < n; ++i) colours[i + 2] = i + i / 70;
  int* offsets = to_device(starts);
  int* neighbours = to_device(edges);
  int* before = to_device(colours);
  int* after = device_zeros<int>(n);
  int* waiting = device_zeros<int>(1);
  for (int round = 0; round < rounds; ++round) {
    colour_round<<<ceil_div(n, kBlock), kBlock>>>(offsets, neighbours, before, after, waiting, n);
    std::swap(before, after);
  }
  print_checksum("colours", before, n);
  print_checksum("waiting", waiting, 1);
}

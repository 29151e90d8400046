#include "../common.h"

constexpr int BLOCK = 128;
constexpr int UNREACHED = INT_MAX;

__global__ void relax(const int* edge_start, const int* source, const int* weight, const int* dist,
                      int* next_dist, int* parent, int vertices) {
  int v = blockIdx.x * blockDim.x + threadIdx.x;
  if (v >= vertices) return;
  int best = dist[v];
  for (int e = edge_start[v]; e < edge_start[v + 1]; ++e) {
    int u = source[e];
    if (dist[u] != UNREACHED && dist[u] + weight[e] < best) {
      best = dist[u] + weight[e];
      parent[v] = u;
    }
  }
  next_dist[v] = best;
}

int main(int argc, char** argv) {
  int vertices = arg_int(argc, argv, 1, 600);
  int most_edges = arg_int(argc, argv, 2, 20);
  int heaviest = arg_int(argc, argv, 3, 100000);
  int rounds = arg_int(argc, argv, 4, 4);

  std::vector<int> edge_start{0};
  for (int v = 0; v < vertices; ++v) {
    edge_start.push_back(edge_start.back() + random_int(1, most_edges + 1));
  }
  int edges = edge_start.back();
  std::vector<int> start(vertices, UNREACHED);
  start[0] = 0;

  int* d_edge_start = to_device(edge_start);
  int* source = to_device(random_ints(edges, 0, vertices));
  int* weight = to_device(random_ints(edges, 1, heaviest + 1));
  int* dist = to_device(start);
  int* next_dist = device_zeros<int>(vertices);
  int* parent = to_device(std::vector<int>(vertices, -1));

  int blocks = ceil_div(vertices, BLOCK);
  for (int round = 0; round < rounds; ++round) {
    relax<<<blocks, BLOCK>>>(d_edge_start, source, weight, dist, next_dist, parent, vertices);
    std::swap(dist, next_dist);
  }
  print_checksum("dist", dist, vertices);
  print_checksum("parent", parent, vertices);
}

#include "../common.h"

constexpr int BLOCK = 128;
constexpr int UNREACHED = INT_MAX;

constexpr unsigned FULL_MASK = 0xffffffffu;
constexpr int LANES = 8;
constexpr int EDGE_BITS = 10;
constexpr unsigned NO_EDGE = 0xffffffffu;

__global__ void relax(const int* edge_start, const int* source, const int* weight, const int* dist,
                      int* next_dist, int* parent, int vertices) {
  int v = blockIdx.x * (BLOCK / LANES) + threadIdx.x / LANES;
  int lane = threadIdx.x % LANES;
  int begin = v < vertices ? edge_start[v] : 0;
  int degree = v < vertices ? edge_start[v + 1] - begin : 0;

  unsigned key = NO_EDGE;
  for (int k = lane; k < degree; k += LANES) {
    int d = dist[source[begin + k]];
    if (d != UNREACHED) key = min(key, (unsigned)(d + weight[begin + k]) << EDGE_BITS | k);
  }
  for (int step = LANES / 2; step > 0; step /= 2) {
    key = min(key, __shfl_xor_sync(FULL_MASK, key, step));
  }
  if (v < vertices && lane == 0) {
    int best = dist[v];
    if (key != NO_EDGE && (int)(key >> EDGE_BITS) < best) {
      best = key >> EDGE_BITS;
      parent[v] = source[begin + key % (1u << EDGE_BITS)];
    }
    next_dist[v] = best;
  }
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

  int blocks = ceil_div(vertices, BLOCK / LANES);
  for (int round = 0; round < rounds; ++round) {
    relax<<<blocks, BLOCK>>>(d_edge_start, source, weight, dist, next_dist, parent, vertices);
    std::swap(dist, next_dist);
  }
  print_checksum("dist", dist, vertices);
  print_checksum("parent", parent, vertices);
}

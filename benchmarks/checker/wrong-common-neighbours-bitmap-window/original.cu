#include "../common.h"

// For each pair of nodes, counts the neighbours that they share. Each node's list ascends.
__global__ void common_neighbours(const int* start, const int* adj, const int* u, const int* v, int* shared, int pairs) {
  int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= pairs) return;
  int i = start[u[p]], i_end = start[u[p] + 1];
  int j = start[v[p]], j_end = start[v[p] + 1];
  int count = 0;
  while (i < i_end && j < j_end) {
    int a = adj[i], b = adj[j];
    count += a == b;
    i += a <= b;
    j += b <= a;
  }
  shared[p] = count;
}

int main(int argc, char** argv) {
  int nodes = arg_int(argc, argv, 1, 2000), pairs = arg_int(argc, argv, 2, 8000);
  int reach = arg_int(argc, argv, 3, 200);       // how far apart neighbours can be
  int density = arg_int(argc, argv, 4, 60);      // per thousand
  int hub_density = arg_int(argc, argv, 5, 120);  // the same, for every 20th node
  std::vector<int> starts{0}, lists, first = random_ints(pairs, 0, nodes), second(pairs);
  for (int a = 0; a < nodes; ++a) {
    for (int b = std::max(a - reach, 0); b <= std::min(a + reach, nodes - 1); ++b)
      if (b != a && random_int(0, 1000) < (a % 20 ? density : hub_density)) lists.push_back(b);
    starts.push_back((int)lists.size());
  }
  for (int p = 0; p < pairs; ++p) second[p] = (first[p] + random_int(1, 8)) % nodes;
  int *start = to_device(starts), *adj = to_device(lists), *u = to_device(first), *v = to_device(second);
  int* shared = device_zeros<int>(pairs);
  common_neighbours<<<ceil_div(pairs, 128), 128>>>(start, adj, u, v, shared, pairs);
  print_checksum("shared", shared, pairs);
}

#include "../common.h"

__global__ void bfs_step(const int* row_ptr, const int* adj, const int* frontier, int* next, int* dist, int* found,
                         int n, int level) {
  int u = blockIdx.x * blockDim.x + threadIdx.x;
  if (u >= n || !frontier[u]) return;
  for (int e = row_ptr[u]; e < row_ptr[u + 1]; ++e) {
    int v = adj[e];
    if (atomicCAS(&dist[v], -1, level + 1) == -1) {
      next[v] = 1;
      atomicAdd(found, 1);
    }
  }
}

// Arguments: vertices, levels, graph (0 random, 1 grid, 2 complete tree), and the mean degree, width or fan-out.
int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 2000), levels = arg_int(argc, argv, 2, 6);
  int graph = arg_int(argc, argv, 3, 0), k = arg_int(argc, argv, 4, 6);
  std::vector<int> ptr(1, 0), adj;
  for (int u = 0; u < n; ++u) {
    if (graph == 0) {
      for (int d = random_int(1, 2 * k); d > 0; --d) adj.push_back(random_int(0, n));
    } else if (graph == 1) {
      if (u >= k) adj.push_back(u - k);
      if (u % k > 0) adj.push_back(u - 1);
      if (u % k < k - 1 && u + 1 < n) adj.push_back(u + 1);
      if (u + k < n) adj.push_back(u + k);
    } else {
      for (long long c = (long long)u * k + 1; c <= (long long)u * k + k && c < n; ++c) adj.push_back((int)c);
    }
    ptr.push_back((int)adj.size());
  }
  int source = graph == 1 ? n / k / 2 * k : 0;
  std::vector<int> dist(n, -1), frontier(n, 0);
  dist[source] = 0;
  frontier[source] = 1;
  int* d_ptr = to_device(ptr);
  int* d_adj = to_device(adj);
  int* d_frontier = to_device(frontier);
  int* d_next = device_zeros<int>(n);
  int* d_dist = to_device(dist);
  int* d_found = device_zeros<int>(1);
  for (int level = 0; level < levels; ++level) {
    CUDA_CHECK(cudaMemset(d_next, 0, n * sizeof(int)));
    bfs_step<<<ceil_div(n, 128), 128>>>(d_ptr, d_adj, d_frontier, d_next, d_dist, d_found, n, level);
    std::swap(d_frontier, d_next);
  }
  print_checksum("dist", d_dist, n);
  print_checksum("found", d_found, 1);
}

#include "../common.h"

// The size of the intersection of two ascending lists.
__device__ int intersect(const int* a, int na, const int* b, int nb) {
  int i = 0, j = 0, common = 0;
  while (i < na && j < nb) {
    int x = a[i], y = b[j];
    common += x == y;
    i += x <= y;
    j += y <= x;
  }
  return common;
}

__global__ void edge_triangles(const int* row_ptr, const int* adj, const int* src, int edges, int* support,
                               unsigned long long* total) {
  int e = blockIdx.x * blockDim.x + threadIdx.x;
  if (e >= edges) return;
  int u = src[e], v = adj[e];
  int common = intersect(adj + row_ptr[u], row_ptr[u + 1] - row_ptr[u], adj + row_ptr[v], row_ptr[v + 1] - row_ptr[v]);
  support[e] = common;
  if (common) atomicAdd(total, (unsigned long long)common);
}

// Arguments: vertices, mean degree, hubs (the last vertices, joined to all others), and whether parallel edges are kept.
int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 300), degree = arg_int(argc, argv, 2, 12);
  int hubs = arg_int(argc, argv, 3, 0), parallel = arg_int(argc, argv, 4, 0);
  std::vector<std::vector<int>> lists(n);
  auto join = [&](int u, int v) {
    if (u == v) return;
    lists[u].push_back(v);
    lists[v].push_back(u);
  };
  for (int k = 0; k < n * degree / 2; ++k) {
    int u = random_int(0, n), v = random_int(0, n);
    join(u, v);
  }
  for (int h = n - hubs; h < n; ++h)
    for (int v = 0; v < h; ++v) join(h, v);
  std::vector<int> ptr(1, 0), adj, src;
  for (int u = 0; u < n; ++u) {
    std::vector<int>& l = lists[u];
    std::sort(l.begin(), l.end());
    if (!parallel) l.erase(std::unique(l.begin(), l.end()), l.end());
    adj.insert(adj.end(), l.begin(), l.end());
    src.resize(adj.size(), u);
    ptr.push_back((int)adj.size());
  }
  int edges = (int)adj.size();
  int* d_ptr = to_device(ptr);
  int* d_adj = to_device(adj);
  int* d_src = to_device(src);
  int* d_support = device_zeros<int>(edges);
  unsigned long long* d_total = device_zeros<unsigned long long>(1);
  edge_triangles<<<ceil_div(edges, 128), 128>>>(d_ptr, d_adj, d_src, edges, d_support, d_total);
  print_checksum("support", d_support, edges);
  print_checksum("total", d_total, 1);
}

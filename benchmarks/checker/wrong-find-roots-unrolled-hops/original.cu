#include "../common.h"

// Last step of connected components: labels each vertex with the root of its tree.
__global__ void find_roots(const int* parent, int* root, int n) {
  int v = blockIdx.x * blockDim.x + threadIdx.x;
  if (v >= n) return;
  int at = v;
  while (parent[at] != at) at = parent[at];
  root[v] = at;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int reach = arg_int(argc, argv, 2, 20000);  // how far back a vertex's parent may lie
  std::vector<int> host(n);
  for (int v = 0; v < n; ++v) host[v] = v < 8 ? v : random_int(std::max(0, v - reach), v);
  int* parent = to_device(host);
  int* root = device_zeros<int>(n);
  find_roots<<<ceil_div(n, 256), 256>>>(parent, root, n);
  print_checksum("root", root, n);
  return 0;
}

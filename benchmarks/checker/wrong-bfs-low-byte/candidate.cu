#include "../common.h"

__global__ void bfs_pull(const int* start, const int* edges, const int* dist, int* next, int* changed, int n, int level) {
  int v = blockIdx.x * blockDim.x + threadIdx.x;
  bool found = false;
  if (v < n) {
    int d = dist[v];
    if (d == -1)
      for (int e = start[v], end = start[v + 1]; e < end && !found; ++e)
        found = ((const unsigned char*)dist)[4 * (size_t)edges[e]] == (unsigned char)level;
    next[v] = found ? level + 1 : d;
  }
  if (__syncthreads_or(found) && threadIdx.x == 0) atomicOr(changed, 1);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 500), extra = arg_int(argc, argv, 2, 3);
  std::vector<int> starts(1, 0), sources, first(n, -1);
  for (int v = 0; v < n; ++v) {
    sources.push_back((v + n - 1) % n);
    for (int k = random_int(0, 2 * extra + 1); k > 0; --k) sources.push_back(random_int(0, n));
    starts.push_back((int)sources.size());
  }
  first[0] = 0;
  int* start = to_device(starts);
  int* edges = to_device(sources);
  int* dist = to_device(first);
  int* next = device_zeros<int>(n);
  int* changed = device_zeros<int>(1);
  for (int level = 0; level < n; ++level) {
    CUDA_CHECK(cudaMemset(changed, 0, sizeof(int)));
    bfs_pull<<<ceil_div(n, 128), 128>>>(start, edges, dist, next, changed, n, level);
    std::swap(dist, next);
    if (!to_host(changed, 1)[0]) break;
  }
  print_checksum("dist", dist, n);
  return 0;
}

#include "../common.h"

__global__ void common_neighbors(const int* start, const int* adj, const int* from, const int* to, int* common, int pairs) {
  __shared__ unsigned bitmap[512];
  int p = blockIdx.x, lane = threadIdx.x, u = from[p], v = to[p];
  for (int w = lane; w < 512; w += 32) bitmap[w] = 0;
  __syncwarp();
  for (int a = start[u] + lane; a < start[u + 1]; a += 32) atomicOr(&bitmap[adj[a] >> 5 & 511], 1u << (adj[a] & 31));
  __syncwarp();
  int count = 0;
  for (int b = start[v] + lane; b < start[v + 1]; b += 32) count += bitmap[adj[b] >> 5 & 511] >> (adj[b] & 31) & 1;
  for (int d = 16; d > 0; d /= 2) count += __shfl_down_sync(~0u, count, d);
  if (lane == 0) common[p] = count;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 120), degree = arg_int(argc, argv, 2, 24), pairs = arg_int(argc, argv, 3, 300);
  std::vector<int> starts(1, 0), lists;
  for (int v = 0; v < n; ++v) {
    std::vector<int> list = random_ints(degree, 0, n);
    std::sort(list.begin(), list.end());
    list.erase(std::unique(list.begin(), list.end()), list.end());
    lists.insert(lists.end(), list.begin(), list.end());
    starts.push_back((int)lists.size());
  }
  int* start = to_device(starts);
  int* adj = to_device(lists);
  int* from = to_device(random_ints(pairs, 0, n));
  int* to = to_device(random_ints(pairs, 0, n));
  int* common = device_zeros<int>(pairs);
  common_neighbors<<<pairs, 32>>>(start, adj, from, to, common, pairs);
  print_checksum("common", common, pairs);
  return 0;
}

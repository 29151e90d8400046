#include "../common.h"

__global__ void common_neighbors(const int* start, const int* adj, const int* from, const int* to, int* common, int pairs) {
  int p = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (p >= pairs) return;
  int u = from[p], v = to[p];
  if (start[u + 1] - start[u] > start[v + 1] - start[v]) { int t = u; u = v; v = t; }
  int count = 0, end = start[v + 1];
  for (int a = start[u] + lane; a < start[u + 1]; a += 32) {
    int x = adj[a], lo = start[v], hi = end;
    while (lo < hi) {
      int mid = lo + (hi - lo) / 2;
      if (adj[mid] < x) lo = mid + 1;
      else hi = mid;
    }
    count += lo < end && adj[lo] == x;
  }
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
  common_neighbors<<<ceil_div(pairs, 4), 128>>>(start, adj, from, to, common, pairs);
  print_checksum("common", common, pairs);
  return 0;
}

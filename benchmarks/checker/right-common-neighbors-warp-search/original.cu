#include "../common.h"

__global__ void common_neighbors(const int* start, const int* adj, const int* from, const int* to, int* common, int pairs) {
  int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= pairs) return;
  int a = start[from[p]], a_end = start[from[p] + 1], b = start[to[p]], b_end = start[to[p] + 1];
  int count = 0;
  while (a < a_end && b < b_end) {
    int x = adj[a], y = adj[b];
    count += x == y;
    a += x <= y;
    b += y <= x;
  }
  common[p] = count;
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
  common_neighbors<<<ceil_div(pairs, 128), 128>>>(start, adj, from, to, common, pairs);
  print_checksum("common", common, pairs);
  return 0;
}

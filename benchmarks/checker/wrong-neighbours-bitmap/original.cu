#include "../common.h"

constexpr int BLOCK = 128;

__global__ void common_neighbours(const int* list_start, const int* neighbour, const int2* pair,
                                  int* common, int pairs) {
  int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= pairs) return;
  int i = list_start[pair[p].x], i_end = list_start[pair[p].x + 1];
  int j = list_start[pair[p].y], j_end = list_start[pair[p].y + 1];
  int count = 0;
  while (i < i_end && j < j_end) {
    int a = neighbour[i], b = neighbour[j];
    count += a == b;
    i += a <= b;
    j += b <= a;
  }
  common[p] = count;
}

int main(int argc, char** argv) {
  int pairs = arg_int(argc, argv, 1, 300);
  int lists = arg_int(argc, argv, 2, 100);
  int longest = arg_int(argc, argv, 3, 80);
  int vertices = arg_int(argc, argv, 4, 1000);

  std::vector<int> list_start{0}, neighbour;
  for (int l = 0; l < lists; ++l) {
    std::vector<int> list = random_ints(random_int(1, longest + 1), 0, vertices);
    std::sort(list.begin(), list.end());
    neighbour.insert(neighbour.end(), list.begin(), std::unique(list.begin(), list.end()));
    list_start.push_back((int)neighbour.size());
  }
  std::vector<int2> pair(pairs);
  for (int2& p : pair) {
    p.x = random_int(0, lists);
    p.y = random_int(0, lists);
  }
  int* d_list_start = to_device(list_start);
  int* d_neighbour = to_device(neighbour);
  int2* d_pair = to_device(pair);
  int* common = device_zeros<int>(pairs);

  int blocks = ceil_div(pairs, BLOCK);
  common_neighbours<<<blocks, BLOCK>>>(d_list_start, d_neighbour, d_pair, common, pairs);
  print_checksum("common", common, pairs);
}

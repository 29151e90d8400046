#include "../common.h"

constexpr int BLOCK = 128;

constexpr unsigned FULL_MASK = 0xffffffffu;
constexpr int WORDS = 512;

__global__ void common_neighbours(const int* list_start, const int* neighbour, const int2* pair,
                                  int* common, int pairs) {
  __shared__ unsigned bitmaps[BLOCK / 32][WORDS];
  int lane = threadIdx.x % 32;
  int p = blockIdx.x * (BLOCK / 32) + threadIdx.x / 32;
  if (p >= pairs) return;
  unsigned* bitmap = bitmaps[threadIdx.x / 32];
  int2 ends = pair[p];

  for (int w = lane; w < WORDS; w += 32) bitmap[w] = 0;
  __syncwarp();
  for (int i = list_start[ends.x] + lane; i < list_start[ends.x + 1]; i += 32) {
    unsigned v = neighbour[i];
    atomicOr(&bitmap[v / 32 % WORDS], 1u << (v % 32));
  }
  __syncwarp();

  int count = 0;
  for (int j = list_start[ends.y] + lane; j < list_start[ends.y + 1]; j += 32) {
    unsigned v = neighbour[j];
    count += (bitmap[v / 32 % WORDS] >> (v % 32)) & 1;
  }
  for (int step = 16; step > 0; step /= 2) count += __shfl_down_sync(FULL_MASK, count, step);
  if (lane == 0) common[p] = count;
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

  int blocks = ceil_div(pairs, BLOCK / 32);
  common_neighbours<<<blocks, BLOCK>>>(d_list_start, d_neighbour, d_pair, common, pairs);
  print_checksum("common", common, pairs);
}

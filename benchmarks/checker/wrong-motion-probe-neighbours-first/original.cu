#include "../common.h"

// Full-search block matching. The lowest cost wins, then the shortest vector, then the first in scan order.
constexpr int MB = 8;

__device__ bool inside(int x, int y, int w, int h) { return x >= 0 && y >= 0 && x + MB <= w && y + MB <= h; }

__device__ int sad(const unsigned char* cur, const unsigned char* ref, int w, int x0, int y0, int dx, int dy) {
  int sum = 0;
  for (int y = y0; y < y0 + MB; ++y)
    for (int x = x0; x < x0 + MB; ++x) sum += abs(cur[y * w + x] - ref[(y + dy) * w + x + dx]);
  return sum;
}

__device__ unsigned long long rank_of(int cost, int dx, int dy, int c) {
  return (unsigned long long)cost << 48 | (unsigned long long)(abs(dx) + abs(dy)) << 32 | (unsigned)c;
}

__global__ void motion(const unsigned char* cur, const unsigned char* ref, int* vectors, int* costs, int w, int h,
                       int range) {
  __shared__ unsigned long long best;
  if (threadIdx.x == 0) best = ~0ull;
  __syncthreads();
  int x0 = blockIdx.x * MB, y0 = blockIdx.y * MB, side = 2 * range + 1;
  unsigned long long mine = ~0ull;
  for (int c = threadIdx.x; c < side * side; c += blockDim.x) {
    int dx = c % side - range, dy = c / side - range;
    if (!inside(x0 + dx, y0 + dy, w, h)) continue;
    mine = min(mine, rank_of(sad(cur, ref, w, x0, y0, dx, dy), dx, dy, c));
  }
  atomicMin(&best, mine);
  __syncthreads();
  if (threadIdx.x == 0) {
    int m = blockIdx.y * gridDim.x + blockIdx.x, c = (int)(best & 0xffffffffu);
    vectors[2 * m] = c % side - range;
    vectors[2 * m + 1] = c / side - range;
    costs[m] = (int)(best >> 48);
  }
}

int main(int argc, char** argv) {
  int w = arg_int(argc, argv, 1, 64), h = arg_int(argc, argv, 2, 48), range = arg_int(argc, argv, 3, 4);
  int pan_x = arg_int(argc, argv, 4, 2), pan_y = arg_int(argc, argv, 5, 1);
  int stripes = arg_int(argc, argv, 6, 0);  // a noise-free test card of diagonal stripes
  std::vector<unsigned char> ref((size_t)w * h), cur(ref.size());
  std::vector<int> shade = random_ints(w + h, 0, 250);
  for (int y = 0; y < h; ++y)
    for (int x = 0; x < w; ++x) ref[y * w + x] = stripes ? shade[x - y + h] : random_int(0, 250);
  for (int y = 0; y < h; ++y)
    for (int x = 0; x < w; ++x)
      cur[y * w + x] = ref[std::clamp(y + pan_y, 0, h - 1) * w + ((x + pan_x) % w + w) % w] +
                       (stripes ? 0 : random_int(0, 4));
  unsigned char* d_cur = to_device(cur);
  unsigned char* d_ref = to_device(ref);
  dim3 grid(w / MB, h / MB);
  int blocks = grid.x * grid.y;
  int* vectors = device_zeros<int>(2 * blocks);
  int* costs = device_zeros<int>(blocks);
  motion<<<grid, 64>>>(d_cur, d_ref, vectors, costs, w, h, range);
  print_checksum("vectors", vectors, 2 * blocks);
  print_checksum("costs", costs, blocks);
  return 0;
}

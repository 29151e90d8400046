#include "../common.h"

constexpr int kPatch = 4;
constexpr int kBlock = 64;

struct Match {
  int cost, dx, dy;
};

// Lower cost wins, then the shorter vector, then the earlier one in raster order.
__device__ __forceinline__ bool better(Match a, Match b) {
  if (a.cost != b.cost) return a.cost < b.cost;
  const int la = abs(a.dx) + abs(a.dy), lb = abs(b.dx) + abs(b.dy);
  if (la != lb) return la < lb;
  return a.dy != b.dy ? a.dy < b.dy : a.dx < b.dx;
}

__device__ __forceinline__ bool in_frame(int x, int y, int width, int height) {
  return x >= 0 && y >= 0 && x + kPatch <= width && y + kPatch <= height;
}

__device__ int patch_cost(const unsigned char* a, const unsigned char* b, int width) {
  int cost = 0;
  for (int r = 0; r < kPatch; ++r)
    for (int c = 0; c < kPatch; ++c) cost += abs(a[r * width + c] - b[r * width + c]);
  return cost;
}

// Full-search block matching. One thread takes one patch, and blockIdx.y is its row of patches.
__global__ void motion_search(const unsigned char* frame, const unsigned char* previous, int* vectors, int* costs, int width,
                              int height, int range) {
  const int column = blockIdx.x * kBlock + threadIdx.x;
  const int x = column * kPatch, y = blockIdx.y * kPatch;
  if (!in_frame(x, y, width, height)) return;
  const unsigned char* patch = frame + y * width + x;
  const unsigned char* origin = previous + y * width + x;
  Match best = {patch_cost(patch, origin, width), 0, 0};
  // Vectors are visited in the order of the tie rule, so only a strictly lower cost can win.
  for (int length = 1; length <= 2 * range && best.cost > 0; ++length)
    for (int dy = -min(length, range); dy <= min(length, range); ++dy) {
      const int side = length - abs(dy);
      if (side > range) continue;
      for (int dx = -side; dx <= side; dx += max(2 * side, 1)) {
        if (!in_frame(x + dx, y + dy, width, height)) continue;
        const unsigned char* other = origin + dy * width + dx;
        int cost = 0;
        for (int r = 0; r < kPatch && cost < best.cost; ++r)
          for (int c = 0; c < kPatch; ++c) cost = __sad(patch[r * width + c], other[r * width + c], cost);
        if (cost < best.cost) best = {cost, dx, dy};
      }
    }
  const int index = blockIdx.y * (width / kPatch) + column;
  vectors[2 * index] = best.dx;
  vectors[2 * index + 1] = best.dy;
  costs[index] = best.cost;
}

int main(int argc, char** argv) {
  const int width = arg_int(argc, argv, 1, 128);
  const int height = arg_int(argc, argv, 2, 32);
  const int range = arg_int(argc, argv, 3, 3);
  const int scene = arg_int(argc, argv, 4, 0);  // 0: noise, 1: a woven texture, 2: vertical bars that fade
  const int move_x = arg_int(argc, argv, 5, 1);
  const int move_y = arg_int(argc, argv, 6, -1);
  const std::vector<int> noise = random_ints(65536, 0, 240);
  auto shade = [&](int x, int y) {
    x += 1000, y += 1000;
    return scene == 1 ? noise[(2 * x + y) % 32] : scene == 2 ? noise[x % 4096] : noise[(y * 509 + x) % 65536];
  };
  std::vector<unsigned char> now((size_t)width * height), then(now.size());
  for (int y = 0; y < height; ++y)
    for (int x = 0; x < width; ++x) {
      then[y * width + x] = shade(x, y);
      now[y * width + x] = shade(x + move_x, y + move_y) + (scene == 0 ? random_int(0, 8) : scene == 2 ? 3 : 0);
    }
  const int patches = (width / kPatch) * (height / kPatch);
  unsigned char* frame = to_device(now);
  unsigned char* previous = to_device(then);
  int* vectors = device_zeros<int>(2 * patches);
  int* costs = device_zeros<int>(patches);
  const dim3 grid(ceil_div(width / kPatch, kBlock), height / kPatch);
  motion_search<<<grid, kBlock>>>(frame, previous, vectors, costs, width, height, range);
  print_checksum("vectors", vectors, 2 * patches);
  print_checksum("costs", costs, patches);
}

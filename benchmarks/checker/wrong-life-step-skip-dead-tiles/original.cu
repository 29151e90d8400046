#include "../common.h"

__device__ int alive_at(const unsigned char* board, int x, int y, int w, int h) {
  return x >= 0 && x < w && y >= 0 && y < h && board[(size_t)y * w + x] != 0;
}

// One generation of a Life-like automaton. Bit k of `birth` or `survive` applies to a cell with k live neighbours.
__global__ void life_step(const unsigned char* in, unsigned char* out, int w, int h, int birth, int survive) {
  int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  if (x >= w || y >= h) return;
  int neighbours = 0;
  for (int dy = -1; dy <= 1; ++dy)
    for (int dx = -1; dx <= 1; ++dx)
      if (dx || dy) neighbours += alive_at(in, x + dx, y + dy, w, h);
  out[(size_t)y * w + x] = ((alive_at(in, x, y, w, h) ? survive : birth) >> neighbours) & 1;
}

int main(int argc, char** argv) {
  int w = arg_int(argc, argv, 1, 128);
  int h = arg_int(argc, argv, 2, 96);
  int steps = arg_int(argc, argv, 3, 5);
  int density = arg_int(argc, argv, 4, 30);  // percentage of live cells, besides one in the middle
  int birth = arg_int(argc, argv, 5, 8);     // Conway's B3/S23
  int survive = arg_int(argc, argv, 6, 12);
  size_t cells = (size_t)w * h;
  std::vector<unsigned char> host(cells);
  for (unsigned char& c : host) c = random_int(0, 100) < density;
  host[(size_t)(h / 2) * w + w / 2] = 1;
  unsigned char* now = to_device(host);
  unsigned char* next = device_zeros<unsigned char>(cells);
  for (int step = 0; step < steps; ++step) {
    life_step<<<dim3(ceil_div(w, 16), ceil_div(h, 16)), dim3(16, 16)>>>(now, next, w, h, birth, survive);
    std::swap(now, next);
  }
  print_checksum("board", now, cells);
  return 0;
}

#include "../common.h"

__device__ int alive_at(const unsigned char* board, int x, int y, int w, int h) {
  return x >= 0 && x < w && y >= 0 && y < h && board[(size_t)y * w + x] != 0;
}

__global__ void life_step(const unsigned char* in, unsigned char* out, int w, int h, int birth, int survive) {
  __shared__ unsigned char tile[18][20];
  int tx = threadIdx.x, ty = threadIdx.y;
  int x0 = blockIdx.x * 16, y0 = blockIdx.y * 16, x = x0 + tx, y = y0 + ty;
  int self = alive_at(in, x, y, w, h), halo = 0;
  tile[ty + 1][tx + 1] = self;
  if (ty == 0) tile[0][tx + 1] = halo = alive_at(in, x, y0 - 1, w, h);
  if (ty == 1) tile[17][tx + 1] = halo = alive_at(in, x, y0 + 16, w, h);
  if (ty == 2) tile[tx + 1][0] = halo = alive_at(in, x0 - 1, y0 + tx, w, h);
  if (ty == 3) tile[tx + 1][17] = halo = alive_at(in, x0 + 16, y0 + tx, w, h);
  if (ty == 4 && tx < 4) {
    int cx = (tx & 1) * 17, cy = (tx >> 1) * 17;
    tile[cy][cx] = alive_at(in, x0 + cx - 1, y0 + cy - 1, w, h);
  }
  int occupied = __syncthreads_or(self | halo);
  if (x >= w || y >= h) return;
  // Only the corners can be alive now, so no cell has more than one neighbour.
  if (!occupied && !(birth & 3)) {
    out[(size_t)y * w + x] = 0;
    return;
  }
  int neighbours = -self;
#pragma unroll
  for (int dy = 0; dy < 3; ++dy)
#pragma unroll
    for (int dx = 0; dx < 3; ++dx) neighbours += tile[ty + dy][tx + dx];
  out[(size_t)y * w + x] = ((self ? survive : birth) >> neighbours) & 1;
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

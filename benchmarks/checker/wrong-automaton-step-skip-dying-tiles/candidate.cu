#include "../common.h"

constexpr int kTileX = 32;
constexpr int kTileY = 8;

// Cells outside the board are dead.
__device__ __forceinline__ int cell_at(const unsigned char* board, int x, int y, int width, int height) {
  return x >= 0 && x < width && y >= 0 && y < height && board[y * width + x] != 0;
}

// One generation of a Life-like automaton. Bit n of `birth` or `survive` gives the next state with n live neighbours.
__global__ void automaton_step(const unsigned char* in, unsigned char* out, int width, int height, unsigned birth,
                               unsigned survive) {
  const int x = blockIdx.x * kTileX + threadIdx.x, y = blockIdx.y * kTileY + threadIdx.y;
  __shared__ unsigned char tile[kTileY + 2][kTileX + 2];
  const int tx = threadIdx.x, ty = threadIdx.y;
  // Threads on the tile's edge also fetch the halo cells next to them.
  const int hx = tx == 0 ? -1 : tx == kTileX - 1 ? 1 : 0, hy = ty == 0 ? -1 : ty == kTileY - 1 ? 1 : 0;
  int live = tile[ty + 1][tx + 1] = cell_at(in, x, y, width, height);
  if (hx) live += tile[ty + 1][tx + 1 + hx] = cell_at(in, x + hx, y, width, height);
  if (hy) live += tile[ty + 1 + hy][tx + 1] = cell_at(in, x, y + hy, width, height);
  if (hx && hy) live += tile[ty + 1 + hy][tx + 1 + hx] = cell_at(in, x + hx, y + hy, width, height);
  const int population = __syncthreads_count(live);
  if (x >= width || y >= height) return;
  // The rule needs this many live cells before it can give one.
  const int needed = __ffs(birth | survive << 1) - 1;
  if (population < needed) {
    out[y * width + x] = 0;
    return;
  }
  const int self = tile[ty + 1][tx + 1];
  int around = -self;
#pragma unroll
  for (int dy = 0; dy < 3; ++dy) around += tile[ty + dy][tx] + tile[ty + dy][tx + 1] + tile[ty + dy][tx + 2];
  out[y * width + x] = (self ? survive : birth) >> around & 1;
}

int main(int argc, char** argv) {
  const int width = arg_int(argc, argv, 1, 128);
  const int height = arg_int(argc, argv, 2, 64);
  const int steps = arg_int(argc, argv, 3, 4);
  const int percent = arg_int(argc, argv, 4, 35);
  const unsigned birth = arg_int(argc, argv, 5, 8);
  const unsigned survive = arg_int(argc, argv, 6, 12);
  const int blinker = arg_int(argc, argv, 7, 0);  // if set, three live cells in row 3 around this column
  std::vector<unsigned char> cells((size_t)width * height);
  for (auto& cell : cells) cell = random_int(0, 100) < percent;
  if (blinker > 0 && blinker + 1 < width && height > 3)
    for (int dx = -1; dx <= 1; ++dx) cells[3 * width + blinker + dx] = 1;
  unsigned char* in = to_device(cells);
  unsigned char* out = device_zeros<unsigned char>(cells.size());
  const dim3 block(kTileX, kTileY), grid(ceil_div(width, kTileX), ceil_div(height, kTileY));
  for (int step = 0; step < steps; ++step) {
    automaton_step<<<grid, block>>>(in, out, width, height, birth, survive);
    std::swap(in, out);
  }
  print_checksum("board", in, cells.size());
}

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
  if (x >= width || y >= height) return;
  int around = 0;
  for (int dy = -1; dy <= 1; ++dy)
    for (int dx = -1; dx <= 1; ++dx)
      if (dx || dy) around += cell_at(in, x + dx, y + dy, width, height);
  out[y * width + x] = (cell_at(in, x, y, width, height) ? survive : birth) >> around & 1;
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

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
  // Each row of the tile and its halo becomes 34 bits.
  __shared__ unsigned long long rows[kTileY + 2];
  const int lane = threadIdx.x;
  for (int r = threadIdx.y; r < kTileY + 2; r += kTileY) {
    const int row = blockIdx.y * kTileY + r - 1;
    const unsigned low = __ballot_sync(0xffffffffu, cell_at(in, x - 1, row, width, height));
    const unsigned high = __ballot_sync(0xffffffffu, lane < 2 && cell_at(in, x + 31, row, width, height));
    if (lane == 0) rows[r] = (unsigned long long)high << 32 | low;
  }
  __syncthreads();
  if (x >= width || y >= height) return;
  const unsigned above = rows[threadIdx.y] >> lane & 7, level = rows[threadIdx.y + 1] >> lane & 7,
                 below = rows[threadIdx.y + 2] >> lane & 7;
  const int around = __popc(above << 6 | (level & 5) << 3 | below);
  out[y * width + x] = (level & 2 ? survive : birth) >> around & 1;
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

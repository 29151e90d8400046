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
  // Each lane sums its own column, and gets the two beside it from its neighbours.
  const int lane = threadIdx.x;
  const int self = cell_at(in, x, y, width, height);
  const int vertical = cell_at(in, x, y - 1, width, height) + cell_at(in, x, y + 1, width, height);
  int left = __shfl_up_sync(0xffffffffu, vertical + self, 1), right = __shfl_down_sync(0xffffffffu, vertical + self, 1);
  if (lane == 0 || lane == 31) {
    const int beside = lane ? x + 1 : x - 1;
    int sum = 0;
    for (int dy = -1; dy <= 1; ++dy) sum += cell_at(in, beside, y + dy, width, height);
    (lane ? right : left) = sum;
  }
  if (x >= width || y >= height) return;
  const unsigned rule = (birth & 0xff) | survive << 8;
  out[y * width + x] = rule >> (self * 8 + left + vertical + right) & 1;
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

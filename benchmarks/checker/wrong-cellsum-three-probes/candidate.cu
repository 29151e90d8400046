#include "../common.h"

constexpr unsigned FULL_MASK = 0xffffffffu;

__global__ void sum_by_cell(const int* cell, const float* mass, float* total, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int mine = i < n ? cell[i] : -1;
  float sum = i < n ? mass[i] : 0.0f;
  int first = __shfl_sync(FULL_MASK, mine, 0);
  int middle = __shfl_sync(FULL_MASK, mine, 16);
  int last = __shfl_sync(FULL_MASK, mine, 31);
  if (first >= 0 && first == middle && first == last) {
    for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(FULL_MASK, sum, step);
    if (threadIdx.x % 32 == 0) atomicAdd(&total[first], sum);
  } else if (i < n) {
    atomicAdd(&total[mine], sum);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int cells = arg_int(argc, argv, 2, 500);
  int run = arg_int(argc, argv, 3, 50);

  std::vector<int> cell(n);
  for (int i = 0; i < n; ++i) cell[i] = (i / run) % cells;
  int* d_cell = to_device(cell);
  float* mass = to_device(random_floats(n, 0.5f, 1.5f));
  float* total = device_zeros<float>(cells);

  sum_by_cell<<<ceil_div(n, 256), 256>>>(d_cell, mass, total, n);
  print_checksum("total", total, cells);
}

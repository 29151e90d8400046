#include "../common.h"

template <typename T>
__device__ T warp_scan(T v, int lane) {
  for (int d = 1; d < 32; d *= 2) {
    T other = __shfl_up_sync(~0u, v, d);
    if (lane >= d) v += other;
  }
  return v;
}

// One warp for each row, eight entries for each lane.
__global__ void row_scan(const int* diff, long long* load, int rows, int cols) {
  int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  diff += (size_t)row * cols;
  load += (size_t)row * cols;
  long long carry = 0;
  for (int base = 0; base < cols; base += 256) {
    int first = base + lane * 8, v[8];
    long long mine = 0;
    for (int k = 0; k < 8; ++k) {
      v[k] = first + k < cols ? diff[first + k] : 0;
      mine += v[k];
    }
    bool small = true;
    for (int k = 0; k < 8; ++k) small &= v[k] > -(1 << 24) && v[k] < (1 << 24);
    // 256 small values fit in 32 bits, which halves the shuffles.
    long long upto = __all_sync(~0u, small) ? warp_scan((int)mine, lane) : warp_scan(mine, lane);
    long long sum = carry + upto - mine;
    for (int k = 0; k < 8; ++k) {
      sum += v[k];
      if (first + k < cols) load[first + k] = sum;
    }
    carry += __shfl_sync(~0u, upto, 31);
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 48), cols = arg_int(argc, argv, 2, 1024);
  int jobs = arg_int(argc, argv, 3, 400), longest = arg_int(argc, argv, 4, 200);
  int heaviest = arg_int(argc, argv, 5, 100);
  // Each job adds its weight where it starts and takes it away where it ends.
  std::vector<int> diff((size_t)rows * cols);
  for (int r = 0; r < rows; ++r)
    for (int j = 0; j < jobs; ++j) {
      int start = random_int(0, cols), end = start + random_int(1, longest + 1);
      int weight = random_int(1, heaviest + 1);
      diff[(size_t)r * cols + start] += weight;
      if (end < cols) diff[(size_t)r * cols + end] -= weight;
    }
  int* d_diff = to_device(diff);
  long long* load = device_zeros<long long>(diff.size());
  row_scan<<<ceil_div(rows, 4), 128>>>(d_diff, load, rows, cols);
  print_checksum("load", load, diff.size());
}

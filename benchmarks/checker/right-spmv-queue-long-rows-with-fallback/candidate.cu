#include "../common.h"

__global__ void spmv(const int* start, const int* col, const float* val, const float* x, float* y, int n) {
  __shared__ int queue[32], queued;
  int row = blockIdx.x * 256 + threadIdx.x, lane = threadIdx.x % 32;
  if (threadIdx.x == 0) queued = 0;
  __syncthreads();
  if (row < n) {
    int begin = start[row], end = start[row + 1];
    int slot = end - begin > 64 ? atomicAdd(&queued, 1) : 32;
    if (slot < 32) {
      queue[slot] = row;
    } else {  // a short row, or the queue is full
      float sum = 0;
      for (int e = begin; e < end; ++e) sum += val[e] * x[col[e]];
      y[row] = sum;
    }
  }
  __syncthreads();
  // Whole warps take the very long rows.
  for (int q = threadIdx.x / 32; q < min(queued, 32); q += 8) {
    int r = queue[q];
    float sum = 0;
    for (int e = start[r] + lane; e < start[r + 1]; e += 32) sum += val[e] * x[col[e]];
    for (int d = 16; d > 0; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
    if (lane == 0) y[r] = sum;
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 4000), longest = arg_int(argc, argv, 2, 24);
  int band = arg_int(argc, argv, 3, 4000);
  int hubs = arg_int(argc, argv, 4, 2), hub_length = arg_int(argc, argv, 5, 2500);
  // As assembled: each row's columns ascend, and repeated entries add up.
  std::vector<int> start{0}, col;
  for (int r = 0; r < n; ++r) {
    int length = r < hubs ? hub_length : random_int(0, longest + 1);
    for (int k = 0; k < length; ++k) col.push_back((r + random_int(0, band)) % n);
    std::sort(col.begin() + start.back(), col.end());
    start.push_back((int)col.size());
  }
  int *d_start = to_device(start), *d_col = to_device(col);
  float* val = to_device(random_floats(col.size(), -1, 1));
  float* x = to_device(random_floats(n, -1, 1));
  float* y = device_zeros<float>(n);
  spmv<<<ceil_div(n, 256), 256>>>(d_start, d_col, val, x, y, n);
  print_checksum("y", y, n);
}

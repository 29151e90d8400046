#include "../common.h"

constexpr int kBlock = 256;

// Returns the sum of `value` over the earlier threads of the block, and the whole sum in `total`.
__device__ unsigned block_exclusive_sum(unsigned value, unsigned& total) {
  __shared__ unsigned warp_sums[kBlock / 32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  unsigned sum = value;
  for (int step = 1; step < 32; step *= 2) {
    const unsigned other = __shfl_up_sync(0xffffffffu, sum, step);
    if (lane >= step) sum += other;
  }
  if (lane == 31) warp_sums[warp] = sum;
  __syncthreads();
  total = 0;
  for (int w = 0; w < kBlock / 32; ++w) {
    if (w == warp) sum += total;
    total += warp_sums[w];
  }
  __syncthreads();
  return sum - value;
}

// Lists, in order, the first `capacity` columns of each row whose score is above the threshold.
__global__ void select_above(const float* scores, int* picked, int* counts, int* truncated, int cols, int capacity,
                             float threshold) {
  const float* row = scores + (size_t)blockIdx.x * cols;
  int* list = picked + (size_t)blockIdx.x * capacity;
  int found = 0;
  int base = 0;
  // Whole tiles of four stripes share one scan, with a byte for each stripe.
  for (; base + 4 * kBlock <= cols; base += 4 * kBlock) {
    unsigned keep = 0;
#pragma unroll
    for (int j = 0; j < 4; ++j) keep |= (unsigned)(row[base + j * kBlock + threadIdx.x] > threshold) << (8 * j);
    const bool dense = __syncthreads_and(keep == 0x01010101u);
    unsigned totals = 0;
    const unsigned before = dense ? threadIdx.x * 0x01010101u : block_exclusive_sum(keep, totals);
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const int slot = found + (before >> (8 * j) & 0xff);
      if ((keep >> (8 * j) & 1) && slot < capacity) list[slot] = base + j * kBlock + threadIdx.x;
      found += dense ? kBlock : totals >> (8 * j) & 0xff;
    }
  }
  for (; base < cols; base += kBlock) {
    const int col = base + threadIdx.x;
    const bool keep = col < cols && row[col] > threshold;
    unsigned total;
    const int slot = found + block_exclusive_sum(keep, total);
    if (keep && slot < capacity) list[slot] = col;
    found += total;
  }
  if (threadIdx.x == 0) {
    counts[blockIdx.x] = min(found, capacity);
    truncated[blockIdx.x] = found > capacity;
  }
}

int main(int argc, char** argv) {
  const int rows = arg_int(argc, argv, 1, 10);
  const int cols = arg_int(argc, argv, 2, 3000);
  const int capacity = arg_int(argc, argv, 3, 400);
  const int burst = arg_int(argc, argv, 4, 0);  // if set, scores are high in alternate stretches of this length
  std::vector<float> values = random_floats((size_t)rows * cols, 0.0f, 1.0f);
  if (burst)
    for (size_t i = 0; i < values.size(); ++i) values[i] = 0.05f * values[i] + (i % cols / burst % 2 ? 0.1f : 0.92f);
  float* scores = to_device(values);
  int* picked = device_zeros<int>((size_t)rows * capacity);
  int* counts = device_zeros<int>(rows);
  int* truncated = device_zeros<int>(rows);
  select_above<<<rows, kBlock>>>(scores, picked, counts, truncated, cols, capacity, 0.9f);
  print_checksum("picked", picked, (size_t)rows * capacity);
  print_checksum("counts", counts, rows);
  print_checksum("truncated", truncated, rows);
}

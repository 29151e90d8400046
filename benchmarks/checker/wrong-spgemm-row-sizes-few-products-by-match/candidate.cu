#include "../common.h"

constexpr int kWindow = 4096;  // columns that the bitmap covers at a time

struct Pattern {
  const int* offsets;
  const int* columns;
};

__device__ __forceinline__ int warp_sum(int value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(0xffffffffu, value, step);
  return value;
}

// Counts the distinct columns in [start, start + kWindow) that entries [begin, end) of `a` reach in `b`.
__device__ int count_window(Pattern a, Pattern b, int begin, int end, int start, unsigned* bitmap) {
  const int lane = threadIdx.x;
  for (int w = lane; w < kWindow / 32; w += 32) bitmap[w] = 0;
  __syncwarp();
  for (int i = begin + lane; i < end; i += 32) {
    const int k = a.columns[i];
    for (int j = b.offsets[k]; j < b.offsets[k + 1]; ++j) {
      const unsigned bit = b.columns[j] - start;
      if (bit < kWindow) atomicOr(&bitmap[bit / 32], 1u << (bit % 32));
    }
  }
  __syncwarp();
  int count = 0;
  for (int w = lane; w < kWindow / 32; w += 32) count += __popc(bitmap[w]);
  return warp_sum(count);
}

// The symbolic phase of C = A * B: the number of entries in each row of C. One warp takes one row.
__global__ void spgemm_row_sizes(Pattern a, Pattern b, int* sizes, int cols) {
  __shared__ unsigned bitmap[kWindow / 32];
  const int begin = a.offsets[blockIdx.x], end = a.offsets[blockIdx.x + 1];
  int count = 0;
  // A row with at most 32 products needs no bitmap: each lane takes one, and equal columns are matched.
  __shared__ int products[32];
  const int lane = threadIdx.x;
  int from = 0, length = 0;
  if (begin + lane < end) {
    const int k = a.columns[begin + lane];
    from = b.offsets[k];
    length = max(b.offsets[k + 1] - from, 0);
  }
  int upto = length;
  for (int step = 1; step < 32; step *= 2) {
    const int other = __shfl_up_sync(0xffffffffu, upto, step);
    if (lane >= step) upto += other;
  }
  const int total = __shfl_sync(0xffffffffu, upto, 31);
  if (total <= 32) {
    for (int j = 0; j < length; ++j) products[upto - length + j] = b.columns[from + j];
    __syncwarp();
    const int column = lane < total ? products[lane] : -1;
    const unsigned peers = __match_any_sync(0xffffffffu, column);
    const bool covered = column >= 0 && column / kWindow * kWindow < cols;
    count = __popc(__ballot_sync(0xffffffffu, covered && lane == __ffs(peers) - 1));
  } else {
    for (int start = 0; start < cols; start += kWindow) count += count_window(a, b, begin, end, start, bitmap);
  }
  if (threadIdx.x == 0) sizes[blockIdx.x] = count;
}

// Rows have between `least` and `most` entries. With a stride, row r holds r, r + stride, r + 2 * stride and so on.
Pattern make_pattern(int rows, int cols, int least, int most, int stride) {
  std::vector<int> offsets{0}, columns;
  for (int r = 0; r < rows; ++r) {
    std::vector<int> row = random_ints(random_int(least, most + 1), 0, cols);
    if (stride)
      for (size_t j = 0; j < row.size(); ++j) row[j] = (r + j * stride) % cols;
    std::sort(row.begin(), row.end());
    columns.insert(columns.end(), row.begin(), std::unique(row.begin(), row.end()));
    offsets.push_back(columns.size());
  }
  return {to_device(offsets), to_device(columns)};
}

int main(int argc, char** argv) {
  const int rows = arg_int(argc, argv, 1, 200);
  const int inner = arg_int(argc, argv, 2, 500);
  const int cols = arg_int(argc, argv, 3, 10000);
  const int a_most = arg_int(argc, argv, 4, 10);
  const int b_most = arg_int(argc, argv, 5, 12);
  const int stride = arg_int(argc, argv, 6, 0);
  const Pattern a = make_pattern(rows, inner, 1, a_most, 0);
  const Pattern b = make_pattern(inner, cols, 0, b_most, stride);
  int* sizes = device_zeros<int>(rows);
  spgemm_row_sizes<<<rows, 32>>>(a, b, sizes, cols);
  print_checksum("sizes", sizes, rows);
}

#include "../common.h"

constexpr int kBlock = 256;

constexpr int kWarps = kBlock / 32;
constexpr unsigned char kNoHead = 0xff;

// Inclusive sum over the lanes from `first` up to the caller.
__device__ __forceinline__ unsigned scan_from(unsigned value, int lane, int first) {
#pragma unroll
  for (int step = 1; step < 32; step *= 2) {
    const unsigned other = __shfl_up_sync(0xffffffffu, value, step);
    if (lane - step >= first) value += other;
  }
  return value;
}

// Inclusive sums along each row, starting again wherever `heads` is set. One block takes one row.
__global__ void segmented_scan(const unsigned* in, const unsigned char* heads, unsigned* out, int cols) {
  __shared__ unsigned tails[kWarps], votes[kWarps];
  __shared__ unsigned char first_head[kWarps];
  const int tid = threadIdx.x, lane = tid % 32, warp = tid / 32;
  const size_t row = (size_t)blockIdx.x * cols;
  unsigned carry = 0;
  for (int base = 0; base < cols; base += kBlock) {
    const int col = base + tid;
    unsigned sum = col < cols ? in[row + col] : 0;
    const bool head = col < cols && heads[row + col] != 0;
    const unsigned vote = __ballot_sync(0xffffffffu, head);
    const unsigned behind = vote & (0xffffffffu >> (31 - lane));
    sum = scan_from(sum, lane, behind ? 31 - __clz(behind) : 0);
    if (lane == 31) {
      tails[warp] = sum;
      votes[warp] = vote;
      first_head[warp] = vote ? warp * 32 + __ffs(vote) - 1 : kNoHead;
    }
    __syncthreads();
    const unsigned has_head = __ballot_sync(0xffffffffu, lane < kWarps && votes[lane % kWarps] != 0);
    unsigned inside = 0;
    int first = kNoHead;
#pragma unroll
    for (int w = 0; w < kWarps; ++w) {
      if (w == warp && !behind) sum += inside;
      const int at = first_head[w];
      inside = tails[w] + ((has_head >> w & 1) ? 0 : inside);
      first = min(first, at);
    }
    // The previous chunk's open segment runs up to this chunk's first head.
    if (first == kNoHead || tid < first) sum += carry;
    carry = first == kNoHead ? carry + inside : inside;
    if (col < cols) out[row + col] = sum;
    __syncthreads();
  }
}

int main(int argc, char** argv) {
  const int rows = arg_int(argc, argv, 1, 12);
  const int cols = arg_int(argc, argv, 2, 1500);
  const int period = arg_int(argc, argv, 3, 0);  // 0: segments of random length
  const int singles = arg_int(argc, argv, 4, 0);  // each row begins with this many segments of one element
  const size_t n = (size_t)rows * cols;
  std::vector<unsigned> values(n);
  std::vector<unsigned char> flags(n);
  for (size_t i = 0; i < n; ++i) {
    const int col = i % cols;
    values[i] = random_int(0, 1000);
    flags[i] = col < singles || (period ? col % period == 0 : random_int(0, 12) == 0);
  }
  unsigned* in = to_device(values);
  unsigned char* heads = to_device(flags);
  unsigned* out = device_zeros<unsigned>(n);
  segmented_scan<<<rows, kBlock>>>(in, heads, out, cols);
  print_checksum("out", out, n);
}

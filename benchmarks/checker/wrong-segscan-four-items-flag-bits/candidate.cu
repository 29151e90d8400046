#include "../common.h"

constexpr unsigned ALL = 0xffffffffu;

// Sums the lanes from `start` to this one.
template <typename T>
__device__ T scan_from(T v, int lane, int start) {
#pragma unroll
  for (int d = 1; d < 32; d <<= 1) {
    T other = __shfl_up_sync(ALL, v, d);
    if (lane - d >= start) v += other;
  }
  return v;
}

__global__ void segmented_scan(const int* in, const unsigned char* head, long long* out, int cols) {
  size_t row = (size_t)blockIdx.x * cols;
  int lane = threadIdx.x;
  long long carry = 0;
  for (int base = 0; base < cols; base += 128) {
    int c = base + 4 * lane;
    unsigned bits = 0;
    if (c + 4 <= cols && ((uintptr_t)(head + row + c) & 3) == 0) {
      // Gather four flag bytes into four bits with one multiply.
      unsigned word = *reinterpret_cast<const unsigned*>(head + row + c);
      bits = ((word & 0x01010101u) * 0x01020408u) >> 24;
    } else {
      for (int k = 0; k < 4; ++k)
        if (c + k < cols && head[row + c + k]) bits |= 1u << k;
    }
    long long part[4], run = 0;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (bits >> k & 1) run = 0;
      if (c + k < cols) run += in[row + c + k];
      part[k] = run;
    }
    unsigned heads = __ballot_sync(ALL, bits != 0) & (ALL >> (31 - lane));
    long long s = scan_from(run, lane, heads ? 31 - __clz(heads) : 0);
    if (!heads) s += carry;
    long long before = __shfl_up_sync(ALL, s, 1);
    if (lane == 0) before = carry;
#pragma unroll
    for (int k = 0; k < 4; ++k)
      if (c + k < cols) out[row + c + k] = bits & ((2u << k) - 1) ? part[k] : part[k] + before;
    carry = __shfl_sync(ALL, s, 31);
  }
}

// Arguments: rows, columns, the range of the values, the mean segment length, and the number of kinds of head.
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 8), cols = arg_int(argc, argv, 2, 1000);
  int lo = arg_int(argc, argv, 3, 0), hi = arg_int(argc, argv, 4, 1500);
  int mean = arg_int(argc, argv, 5, 20), kinds = arg_int(argc, argv, 6, 1);
  size_t n = (size_t)rows * cols;
  std::vector<unsigned char> head(n);
  for (auto& h : head) h = random_int(0, mean) == 0 ? random_int(1, kinds + 1) : 0;
  int* d_in = to_device(random_ints(n, lo, hi));
  unsigned char* d_head = to_device(head);
  long long* d_out = device_zeros<long long>(n);
  segmented_scan<<<rows, 32>>>(d_in, d_head, d_out, cols);
  print_checksum("out", d_out, n);
}

#include "../common.h"

constexpr unsigned ALL = 0xffffffffu;

__global__ void segmented_scan(const int* in, const unsigned char* head, long long* out, int cols) {
  size_t row = (size_t)blockIdx.x * cols;
  int lane = threadIdx.x;
  long long carry = 0;
  for (int base = 0; base < cols; base += 32) {
    int c = base + lane;
    int v = c < cols ? in[row + c] : 0;
    unsigned heads = __ballot_sync(ALL, c < cols && head[row + c] != 0) & (ALL >> (31 - lane));
    int start = heads ? 31 - __clz(heads) : 0;
    // Scan the two halves in 32 bits without flags, then subtract the prefix before the segment.
    int low = v & 0xffff, high = v >> 16;
#pragma unroll
    for (int d = 1; d < 32; d <<= 1) {
      int l = __shfl_up_sync(ALL, low, d), h = __shfl_up_sync(ALL, high, d);
      if (lane >= d) {
        low += l;
        high += h;
      }
    }
    long long prefix = (long long)high * 65536 + low;
    long long s = prefix - __shfl_sync(ALL, prefix - v, start);
    if (!heads) s += carry;
    if (c < cols) out[row + c] = s;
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

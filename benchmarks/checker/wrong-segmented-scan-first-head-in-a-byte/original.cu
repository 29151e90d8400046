#include "../common.h"

constexpr int kBlock = 256;

// Inclusive sums along each row, starting again wherever `heads` is set. One block takes one row.
__global__ void segmented_scan(const unsigned* in, const unsigned char* heads, unsigned* out, int cols) {
  __shared__ unsigned sums[kBlock];
  __shared__ int closed[kBlock];
  const int tid = threadIdx.x;
  const size_t row = (size_t)blockIdx.x * cols;
  unsigned carry = 0;
  for (int base = 0; base < cols; base += kBlock) {
    const int col = base + tid;
    unsigned sum = col < cols ? in[row + col] : 0;
    int head = col < cols && heads[row + col] != 0;
    sums[tid] = sum;
    closed[tid] = head;
    __syncthreads();
    for (int step = 1; step < kBlock; step *= 2) {
      if (tid >= step && !head) {
        sum += sums[tid - step];
        head = closed[tid - step];
      }
      __syncthreads();
      sums[tid] = sum;
      closed[tid] = head;
      __syncthreads();
    }
    if (col < cols) out[row + col] = head ? sum : sum + carry;
    carry = sums[kBlock - 1] + (closed[kBlock - 1] ? 0 : carry);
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

#include "../common.h"

// Inclusive sums along each row, restarting wherever head is not zero. One block per row.
__global__ void segmented_scan(const int* in, const unsigned char* head, long long* out, int cols) {
  __shared__ long long sum[128];
  __shared__ int closed[128];
  size_t row = (size_t)blockIdx.x * cols;
  int t = threadIdx.x;
  long long carry = 0;
  for (int base = 0; base < cols; base += 128) {
    int c = base + t;
    long long v = c < cols ? in[row + c] : 0;
    int f = c < cols && head[row + c] != 0;
    sum[t] = v;
    closed[t] = f;
    __syncthreads();
    for (int d = 1; d < 128; d <<= 1) {
      if (t >= d && !f) {
        v += sum[t - d];
        f = closed[t - d];
      }
      __syncthreads();
      sum[t] = v;
      closed[t] = f;
      __syncthreads();
    }
    if (c < cols) out[row + c] = f ? v : v + carry;
    carry = closed[127] ? sum[127] : sum[127] + carry;
    __syncthreads();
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
  segmented_scan<<<rows, 128>>>(d_in, d_head, d_out, cols);
  print_checksum("out", d_out, n);
}

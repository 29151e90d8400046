#include "../common.h"

constexpr unsigned BINS = 16;  // the last bin also takes everything beyond it

constexpr int THREADS = 256, ITEMS = 256;

__global__ void histogram(const unsigned* x, unsigned* counts, int n, unsigned width) {
  unsigned long long low = 0, high = 0;  // sixteen counters of one byte
  int i = blockIdx.x * (THREADS * ITEMS) + threadIdx.x;
  for (int k = 0; k < ITEMS && i < n; ++k, i += THREADS) {
    unsigned bin = min(x[i] / width, BINS - 1);
    unsigned long long one = 1ull << (bin % 8 * 8);
    if (bin < 8) low += one;
    else high += one;
  }
  for (unsigned bin = 0; bin < BINS; ++bin) {
    unsigned mine = (unsigned)((bin < 8 ? low : high) >> (bin % 8 * 8)) & 255;
    unsigned total = __reduce_add_sync(0xffffffffu, mine);
    if (threadIdx.x % 32 == 0 && total != 0) atomicAdd(&counts[bin], total);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 100000);
  unsigned width = arg_int(argc, argv, 2, 10);
  int limit = arg_int(argc, argv, 3, 170);  // values are below this
  std::vector<unsigned> values(n);
  for (unsigned& v : values) v = random_int(0, limit);
  unsigned* x = to_device(values);
  unsigned* counts = device_zeros<unsigned>(BINS);
  histogram<<<ceil_div(n, THREADS * ITEMS), THREADS>>>(x, counts, n, width);
  print_checksum("counts", counts, BINS);
}

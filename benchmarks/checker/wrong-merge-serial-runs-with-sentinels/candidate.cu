#include "../common.h"

constexpr int ITEMS = 8;

// How many of the first k outputs come from a. Ties go to a.
__device__ int co_rank(int k, const int* a, int na, const int* b, int nb) {
  int lo = max(0, k - nb), hi = min(k, na);
  while (lo < hi) {
    int mid = lo + (hi - lo) / 2;
    if (a[mid] <= b[k - 1 - mid]) lo = mid + 1;
    else hi = mid;
  }
  return lo;
}

__global__ void merge(const int* a, int na, const int* b, int nb, int* out, int* source) {
  int k = (blockIdx.x * blockDim.x + threadIdx.x) * ITEMS, end = min(k + ITEMS, na + nb);
  if (k >= end) return;
  int i = co_rank(k, a, na, b, nb), j = k - i;
  int ka = i < na ? a[i] : INT_MAX, kb = j < nb ? b[j] : INT_MAX;
  for (; k < end; ++k) {
    bool from_a = ka <= kb;
    out[k] = min(ka, kb);
    source[k] = from_a ? i : na + j;
    if (from_a) ka = ++i < na ? a[i] : INT_MAX;
    else kb = ++j < nb ? b[j] : INT_MAX;
  }
}

// Arguments: the two lengths, keys (0 interleaved, 1 b is an older log that ends in the second in which a starts,
// 2 deadlines, where INT_MAX stands for never).
int main(int argc, char** argv) {
  int na = arg_int(argc, argv, 1, 5000), nb = arg_int(argc, argv, 2, 4000), kind = arg_int(argc, argv, 3, 0);
  std::vector<int> a = random_ints(na, 0, 1000000), b = random_ints(nb, 0, 1000000);
  if (kind == 1) {
    for (int& v : a) v = 100 + v % 101;
    for (int& v : b) v = v % 101;
  } else if (kind == 2) {
    for (int& v : b) v = v % 10 ? v : INT_MAX;
  }
  std::sort(a.begin(), a.end());
  std::sort(b.begin(), b.end());
  int* d_a = to_device(a);
  int* d_b = to_device(b);
  int* d_out = device_zeros<int>(na + nb);
  int* d_source = device_zeros<int>(na + nb);
  merge<<<ceil_div(na + nb, 128 * ITEMS), 128>>>(d_a, na, d_b, nb, d_out, d_source);
  print_checksum("out", d_out, na + nb);
  print_checksum("source", d_source, na + nb);
}

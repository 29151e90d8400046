#include "../common.h"

constexpr int PER_THREAD = 8;

__global__ void merge_lists(const int* a, const int* b, int* merged, int* source, int na, int nb) {
  int begin = (blockIdx.x * blockDim.x + threadIdx.x) * PER_THREAD;
  if (begin >= na + nb) return;
  // Merge path: how many of the first `begin` outputs come from a.
  int lo = max(0, begin - nb), hi = min(begin, na);
  while (lo < hi) {
    int mid = lo + (hi - lo) / 2;
    if (a[mid] <= b[begin - 1 - mid]) lo = mid + 1;
    else hi = mid;
  }
  int i = lo, j = begin - lo;
  // A stretch that comes from one list alone is a plain copy.
  bool all_a = i + PER_THREAD <= na && (j >= nb || a[i + PER_THREAD - 1] <= b[j]);
  bool all_b = j + PER_THREAD <= nb && (i >= na || b[j + PER_THREAD - 1] <= a[i]);
  if (all_a || all_b) {
    const int* from = all_a ? a + i : b + j;
    int origin = all_a ? i : na + j;
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k) {
      merged[begin + k] = from[k];
      source[begin + k] = origin + k;
    }
    return;
  }
  for (int at = begin; at < min(begin + PER_THREAD, na + nb); ++at) {
    bool from_a = j >= nb || (i < na && a[i] <= b[j]);
    merged[at] = from_a ? a[i] : b[j];
    source[at] = from_a ? i : na + j;
    if (from_a) ++i;
    else ++j;
  }
}

int main(int argc, char** argv) {
  int na = arg_int(argc, argv, 1, 9000);
  int nb = arg_int(argc, argv, 2, 7000);
  int range = arg_int(argc, argv, 3, 1000000);
  std::vector<int> first = random_ints(na, 0, range);
  std::vector<int> second = random_ints(nb, 0, range);
  std::sort(first.begin(), first.end());
  std::sort(second.begin(), second.end());
  int* a = to_device(first);
  int* b = to_device(second);
  int* merged = device_zeros<int>(na + nb);
  int* source = device_zeros<int>(na + nb);
  merge_lists<<<ceil_div(na + nb, 128 * PER_THREAD), 128>>>(a, b, merged, source, na, nb);
  print_checksum("merged", merged, na + nb);
  print_checksum("source", source, na + nb);
  return 0;
}

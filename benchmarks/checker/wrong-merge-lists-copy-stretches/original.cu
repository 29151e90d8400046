#include "../common.h"

// Stable merge of two sorted lists: among equal keys, those of `a` go first.
// `source` gets each key's position in a followed by b.
__global__ void merge_lists(const int* a, const int* b, int* merged, int* source, int na, int nb) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= na + nb) return;
  bool from_a = i < na;
  int own = from_a ? i : i - na, key = from_a ? a[own] : b[own];
  int lo = 0, hi = from_a ? nb : na;
  while (lo < hi) {
    int mid = lo + (hi - lo) / 2;
    if (from_a ? b[mid] < key : a[mid] <= key) lo = mid + 1;
    else hi = mid;
  }
  merged[own + lo] = key;
  source[own + lo] = i;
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
  merge_lists<<<ceil_div(na + nb, 256), 256>>>(a, b, merged, source, na, nb);
  print_checksum("merged", merged, na + nb);
  print_checksum("source", source, na + nb);
  return 0;
}

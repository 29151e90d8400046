#include "../common.h"

constexpr int ITEMS = 4;

__device__ int merge_path(const int* a, const int* b, int na, int nb, int diagonal) {
  int lo = max(0, diagonal - nb), hi = min(diagonal, na);
  while (lo < hi) {
    int mid = (lo + hi) / 2;
    if (a[mid] <= b[diagonal - 1 - mid]) {
      lo = mid + 1;
    } else {
      hi = mid;
    }
  }
  return lo;
}

__global__ void merge_lists(const int* a, const int* b, int* merged, int* origin, int na, int nb) {
  int first = (blockIdx.x * blockDim.x + threadIdx.x) * ITEMS;
  if (first >= na + nb) return;
  int i = merge_path(a, b, na, nb, first);
  int j = first - i;
  int head_a = i < na ? a[i] : INT_MAX;
  int head_b = j < nb ? b[j] : INT_MAX;
  for (int place = first; place < min(first + ITEMS, na + nb); ++place) {
    if (head_a <= head_b) {
      merged[place] = head_a;
      origin[place] = i++;
      head_a = i < na ? a[i] : INT_MAX;
    } else {
      merged[place] = head_b;
      origin[place] = na + j++;
      head_b = j < nb ? b[j] : INT_MAX;
    }
  }
}

std::vector<int> sorted_list(int n, int range, int unused) {
  std::vector<int> list = random_ints(n, 0, range);
  std::sort(list.begin(), list.end());
  std::fill(list.end() - std::min(unused, n), list.end(), INT_MAX);
  return list;
}

int main(int argc, char** argv) {
  int na = arg_int(argc, argv, 1, 3000);
  int nb = arg_int(argc, argv, 2, 2000);
  int range = arg_int(argc, argv, 3, 1000000000);
  int unused = arg_int(argc, argv, 4, 0);

  int* a = to_device(sorted_list(na, range, unused));
  int* b = to_device(sorted_list(nb, range, unused));
  int* merged = device_zeros<int>(na + nb);
  int* origin = device_zeros<int>(na + nb);

  merge_lists<<<ceil_div(na + nb, 128 * ITEMS), 128>>>(a, b, merged, origin, na, nb);
  print_checksum("merged", merged, na + nb);
  print_checksum("origin", origin, na + nb);
}

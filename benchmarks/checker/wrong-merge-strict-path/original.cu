#include "../common.h"

__device__ int count_before(const int* list, int n, int key, bool with_equal) {
  int lo = 0, hi = n;
  while (lo < hi) {
    int mid = (lo + hi) / 2;
    if (list[mid] < key || (with_equal && list[mid] == key)) {
      lo = mid + 1;
    } else {
      hi = mid;
    }
  }
  return lo;
}

__global__ void merge_lists(const int* a, const int* b, int* merged, int* origin, int na, int nb) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= na + nb) return;
  int key = i < na ? a[i] : b[i - na];
  int place = i < na ? i + count_before(b, nb, key, false) : i - na + count_before(a, na, key, true);
  merged[place] = key;
  origin[place] = i;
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

  merge_lists<<<ceil_div(na + nb, 128), 128>>>(a, b, merged, origin, na, nb);
  print_checksum("merged", merged, na + nb);
  print_checksum("origin", origin, na + nb);
}

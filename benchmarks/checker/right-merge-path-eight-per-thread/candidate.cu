#include "../common.h"

// A stable merge along the merge path, with eight outputs for each thread.
__global__ void merge(const int* a, const int* b, int* keys, int* origin, int na, int nb) {
  int first = (blockIdx.x * blockDim.x + threadIdx.x) * 8;
  if (first >= na + nb) return;
  int lo = max(0, first - nb), hi = min(first, na);
  while (lo < hi) {
    int mid = (lo + hi) / 2;
    if (a[mid] <= b[first - 1 - mid]) lo = mid + 1;
    else hi = mid;
  }
  int i = lo, j = first - lo;
  for (int to = first; to < min(first + 8, na + nb); ++to) {
    int ka = i < na ? a[i] : INT_MAX, kb = j < nb ? b[j] : INT_MAX;
    bool take_a = i < na && ka <= kb;
    keys[to] = min(ka, kb);
    origin[to] = take_a ? i++ : na + j++;
  }
}

int main(int argc, char** argv) {
  int na = arg_int(argc, argv, 1, 9000), nb = arg_int(argc, argv, 2, 7000);
  int span = arg_int(argc, argv, 3, 100000), b_from = arg_int(argc, argv, 4, 0);
  int open = arg_int(argc, argv, 5, 0);  // entries of each list that have no deadline
  std::vector<int> a = random_ints(na, 0, span + 1), b = random_ints(nb, b_from, b_from + span + 1);
  for (int k = 0; k < std::min({open, na, nb}); ++k) a[k] = b[k] = INT_MAX;
  std::sort(a.begin(), a.end());
  std::sort(b.begin(), b.end());
  int *d_a = to_device(a), *d_b = to_device(b);
  int *keys = device_zeros<int>(na + nb), *origin = device_zeros<int>(na + nb);
  merge<<<ceil_div(na + nb, 1024), 128>>>(d_a, d_b, keys, origin, na, nb);
  print_checksum("keys", keys, na + nb);
  print_checksum("origin", origin, na + nb);
}

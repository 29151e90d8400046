#include "../common.h"

// A stable merge: of equal keys, those of a come first. origin is the position in a followed by b.
__global__ void merge(const int* a, const int* b, int* keys, int* origin, int na, int nb) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= na + nb) return;
  bool in_a = i < na;
  int key = in_a ? a[i] : b[i - na], lo = 0, hi = in_a ? nb : na;
  while (lo < hi) {
    int mid = (lo + hi) / 2;
    if (in_a ? b[mid] < key : a[mid] <= key) lo = mid + 1;
    else hi = mid;
  }
  int to = lo + (in_a ? i : i - na);
  keys[to] = key;
  origin[to] = i;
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
  merge<<<ceil_div(na + nb, 256), 256>>>(d_a, d_b, keys, origin, na, nb);
  print_checksum("keys", keys, na + nb);
  print_checksum("origin", origin, na + nb);
}

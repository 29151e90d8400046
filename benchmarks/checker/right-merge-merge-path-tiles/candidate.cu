#include "../common.h"

constexpr int ITEMS = 7;
constexpr int TILE = 128 * ITEMS;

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
  __shared__ int tile[TILE], split[2];
  int first = blockIdx.x * TILE, len = min(TILE, na + nb - first);
  if (threadIdx.x < 2) split[threadIdx.x] = co_rank(first + threadIdx.x * len, a, na, b, nb);
  __syncthreads();
  int a0 = split[0], b0 = first - a0, la = split[1] - a0, lb = len - la;
  for (int t = threadIdx.x; t < len; t += blockDim.x) tile[t] = t < la ? a[a0 + t] : b[b0 + t - la];
  __syncthreads();
  const int *sa = tile, *sb = tile + la;
  __shared__ unsigned short picked[TILE];
  int t0 = threadIdx.x * ITEMS;
  if (t0 < len) {
    int i = co_rank(t0, sa, la, sb, lb), j = t0 - i;
    for (int t = t0; t < min(t0 + ITEMS, len); ++t) {
      bool from_a = j >= lb || (i < la && sa[i] <= sb[j]);
      picked[t] = from_a ? i++ : la + j++;
    }
  }
  __syncthreads();
  for (int t = threadIdx.x; t < len; t += blockDim.x) {
    int from = picked[t];
    out[first + t] = tile[from];
    source[first + t] = from < la ? a0 + from : na + b0 + from - la;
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
  merge<<<ceil_div(na + nb, TILE), 128>>>(d_a, na, d_b, nb, d_out, d_source);
  print_checksum("out", d_out, na + nb);
  print_checksum("source", d_source, na + nb);
}

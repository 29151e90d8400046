#include "../common.h"

// A stable argsort of rows of up to 256 keys. One block for each row.
__global__ void argsort(const int* keys, int* order, int length) {
  __shared__ int s[256];
  int t = threadIdx.x, base = blockIdx.x * length;
  int key = s[t] = t < length ? keys[base + t] : INT_MAX;
  int before = __shfl_up_sync(~0u, key, 1);
  bool sorted = __syncthreads_and(before <= key);
  if (t >= length) return;
  if (sorted) {
    order[base + t] = t;
    return;
  }
  int rank = 0;
  for (int j = 0; j < length; ++j) rank += s[j] < s[t] || (s[j] == s[t] && j < t);
  order[base + rank] = t;
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 60), length = std::min(arg_int(argc, argv, 2, 128), 256);
  int one = arg_int(argc, argv, 3, 65536);  // scores are fixed-point, and clipped to 0..one
  int piece = arg_int(argc, argv, 4, 1);    // a row is made of sorted lists of this length
  std::vector<int> keys = random_ints(rows * length, -one / 20, one + one / 20 + 1);
  for (int& k : keys) k = std::clamp(k, 0, one);
  for (int r = 0; r < rows; ++r)
    for (int p = 0; p < length; p += piece)
      std::sort(keys.begin() + r * length + p, keys.begin() + r * length + std::min(p + piece, length));
  int *d_keys = to_device(keys), *order = device_zeros<int>(keys.size());
  argsort<<<rows, 256>>>(d_keys, order, length);
  print_checksum("order", order, keys.size());
}

#include "../common.h"

__global__ void text_match(const unsigned char* text, const unsigned char* pattern, int* hit, int n, int m) {
  int first = (blockIdx.x * blockDim.x + threadIdx.x) * 16;
  if (first > n - m) return;
  unsigned want = 0, hash = 0, power = 1;
  for (int k = 0; k < m; ++k) {
    want = want * 31 + pattern[k];
    hash = hash * 31 + text[first + k];
    power *= 31;
  }
  for (int i = first; i < first + 16 && i <= n - m; ++i) {
    hit[i] = hash == want;
    if (i + m < n) hash = hash * 31 + text[i + m] - power * text[i];
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 3000), m = arg_int(argc, argv, 2, 5), letters = arg_int(argc, argv, 3, 4);
  int mutants = arg_int(argc, argv, 4, 0);
  std::vector<unsigned char> ht(n), hp(m);
  for (unsigned char& c : ht) c = (unsigned char)('A' + random_int(0, letters));
  for (unsigned char& c : hp) c = (unsigned char)('A' + random_int(0, letters));
  for (int copy = 0; copy < 4 + mutants && m <= n; ++copy) {  // four true copies, then some with one change
    int at = random_int(0, n - m + 1);
    std::copy(hp.begin(), hp.end(), ht.begin() + at);
    if (copy >= 4) ht[at + random_int(0, m)] ^= 2;
  }
  unsigned char* text = to_device(ht);
  unsigned char* pattern = to_device(hp);
  int* hit = device_zeros<int>(n);
  text_match<<<ceil_div(n, 16 * 64), 64>>>(text, pattern, hit, n, m);
  print_checksum("hit", hit, n);
  return 0;
}

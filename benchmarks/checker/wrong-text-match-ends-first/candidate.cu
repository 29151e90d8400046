#include "../common.h"

__global__ void text_match(const unsigned char* text, const unsigned char* pattern, int* hit, int n, int m) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > n - m) return;
  int edge = min(m, 8), same = 1;
  for (int k = 0; k < edge && same; ++k) same = text[i + k] == pattern[k] && text[i + m - 1 - k] == pattern[m - 1 - k];
  for (int k = 8; k + 8 <= m - 8 && same; k += 8) {
  #pragma unroll
    for (int j = 0; j < 8; ++j) same &= text[i + k + j] == pattern[k + j];
  }
  hit[i] = same;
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
  text_match<<<ceil_div(n, 256), 256>>>(text, pattern, hit, n, m);
  print_checksum("hit", hit, n);
  return 0;
}

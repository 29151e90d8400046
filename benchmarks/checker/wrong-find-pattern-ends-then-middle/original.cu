#include "../common.h"

// Sets hit[i] wherever the pattern starts. hit is cleared beforehand.
__global__ void find_pattern(const unsigned char* text, const unsigned char* pattern, int* hit, int n, int m) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i + m > n) return;
  int k = 0;
  while (k < m && text[i + k] == pattern[k]) ++k;
  if (k == m) hit[i] = 1;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 60000), m = arg_int(argc, argv, 2, 12);
  int letters = arg_int(argc, argv, 3, 26), period = arg_int(argc, argv, 4, 26);
  int typos = arg_int(argc, argv, 5, 30);  // percent of the planted copies that have one
  std::vector<unsigned char> text(n), pattern(m);
  for (unsigned char& c : text) c = 'a' + random_int(0, letters);
  for (int k = 0; k < m; ++k) pattern[k] = k < period ? 'a' + k % letters : pattern[k - period];
  for (int at = 17; at + m <= n; at += m + random_int(1, 400)) {
    std::copy(pattern.begin(), pattern.end(), text.begin() + at);
    if (random_int(0, 100) < typos) text[at + random_int(0, m)] = '?';
  }
  unsigned char *d_text = to_device(text), *d_pattern = to_device(pattern);
  int* hit = device_zeros<int>(n);
  find_pattern<<<ceil_div(n, 256), 256>>>(d_text, d_pattern, hit, n, m);
  print_checksum("hit", hit, n);
}

#include "../common.h"

// Marks every position where the pattern (m >= 1) starts.
__global__ void find_all(const unsigned char* text, int n, const unsigned char* pattern, int m, unsigned char* hit,
                         int* count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  bool match = i + m <= n;
  for (int j = 0; match && j < m; ++j) match = text[i + j] == pattern[j];
  if (i < n) hit[i] = match;
  int total = __syncthreads_count(match);
  if (threadIdx.x == 0 && total) atomicAdd(count, total);
}

// Arguments: text length, pattern length, letters in the alphabet (0 for a list of short mixed-case tags),
// and where in the text the pattern is taken from.
int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000), m = arg_int(argc, argv, 2, 6), letters = arg_int(argc, argv, 3, 26);
  int from = std::min(arg_int(argc, argv, 4, 100), n - m);
  std::vector<unsigned char> text(n);
  for (int i = 0; i < n; ++i) {
    if (letters) text[i] = 'a' + random_int(0, letters);
    else if (i % 4 == 0) text[i] = '<';
    else if (i % 4 == 3) text[i] = '>';
    else text[i] = (random_int(0, 2) ? 'a' : 'A') + random_int(0, 26);
  }
  std::vector<unsigned char> pattern(text.begin() + from, text.begin() + from + m);
  unsigned char* d_text = to_device(text);
  unsigned char* d_pattern = to_device(pattern);
  unsigned char* d_hit = device_zeros<unsigned char>(n);
  int* d_count = device_zeros<int>(1);
  find_all<<<ceil_div(n, 256), 256>>>(d_text, n, d_pattern, m, d_hit, d_count);
  print_checksum("hit", d_hit, n);
  print_checksum("count", d_count, 1);
}

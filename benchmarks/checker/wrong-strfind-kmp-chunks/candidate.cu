#include "../common.h"

constexpr int SPAN = 32;
constexpr int MAX_TABLE = 64;

__global__ void find_all(const unsigned char* text, int n, const unsigned char* pattern, int m, unsigned char* hit,
                         int* count) {
  __shared__ unsigned char pat[MAX_TABLE];
  __shared__ int border[MAX_TABLE];
  if (threadIdx.x == 0 && m <= MAX_TABLE) {
    for (int j = 0; j < m; ++j) pat[j] = pattern[j];
    border[0] = 0;
    for (int j = 1, k = 0; j < m; ++j) {
      if (k > 0 && pat[j] != pat[k]) k = border[k - 1];
      k = pat[j] == pat[k] ? k + 1 : 0;
      border[j] = k;
    }
  }
  __syncthreads();
  int begin = (blockIdx.x * blockDim.x + threadIdx.x) * SPAN, end = min(begin + SPAN, n), total = 0;
  if (begin >= n) return;
  for (int i = begin; i < end; ++i) hit[i] = 0;
  if (m <= MAX_TABLE) {
    for (int i = begin, k = 0, stop = min(end + m - 1, n); i < stop; ++i) {
      unsigned char c = text[i];
      while (k > 0 && c != pat[k]) k = border[k - 1];
      if (c == pat[k]) ++k;
      if (k == m) {
        hit[i - m + 1] = 1;
        ++total;
        k = border[m - 1];
      }
    }
  } else {
    for (int i = begin; i < end && i + m <= n; ++i) {
      int j = 0;
      while (j < m && text[i + j] == pattern[j]) ++j;
      if (j == m) {
        hit[i] = 1;
        ++total;
      }
    }
  }
  if (total) atomicAdd(count, total);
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
  find_all<<<ceil_div(n, 128 * SPAN), 128>>>(d_text, n, d_pattern, m, d_hit, d_count);
  print_checksum("hit", d_hit, n);
  print_checksum("count", d_count, 1);
}

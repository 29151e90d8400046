#include "../common.h"

__global__ void find_all(const unsigned char* text, int n, const unsigned char* pattern, int m, unsigned char* hit,
                         int* count) {
  __shared__ unsigned tile[256 / 4 + 1];
  unsigned char* bytes = reinterpret_cast<unsigned char*>(tile);
  int base = blockIdx.x * 256, t = threadIdx.x, i = base + t;
  // Bytes past the end of the text are masked off below.
  for (int j = t; j < 260; j += 256)
    if (base + j < n) bytes[j] = text[base + j];
    else bytes[j] = 0;
  int lead = min(m, 4);
  unsigned want = 0, mask = 0;
  if (m <= n) {
    for (int j = 0; j < lead; ++j) {
      want |= (unsigned)pattern[j] << (8 * j);
      mask |= 0xffu << (8 * j);
    }
  }
  __syncthreads();
  unsigned have = __funnelshift_r(tile[t >> 2], tile[(t >> 2) + 1], 8 * (t & 3));
  unsigned todo = __ballot_sync(0xffffffffu, i + m <= n && (have & mask) == want), good = 0;
  int lane = t & 31;
  // The warp verifies each surviving position together.
  for (; todo; todo &= todo - 1) {
    int owner = __ffs(todo) - 1;
    const unsigned char* at = text + (i - lane + owner);
    bool same = true;
    for (int j = lead + lane; same && j < m; j += 32) same = at[j] == pattern[j];
    if (__all_sync(0xffffffffu, same)) good |= 1u << owner;
  }
  if (i < n) hit[i] = (good >> lane) & 1;
  if (lane == 0 && good) atomicAdd(count, __popc(good));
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

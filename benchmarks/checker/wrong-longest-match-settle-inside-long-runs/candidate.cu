#include "../common.h"

constexpr int kBlock = 128;
constexpr int kMaxWindow = 1024;
constexpr int kMinMatch = 3;
constexpr int kMaxMatch = 66;

__device__ __forceinline__ int common_prefix(const unsigned char* a, const unsigned char* b, int limit) {
  int length = 0;
  while (length < limit && a[length] == b[length]) ++length;
  return length;
}

// The match finder of an LZ77 coder: for each position, the longest earlier match, and of those the nearest.
__global__ void longest_match(const unsigned char* text, int* lengths, int* distances, int n, int window) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= n) return;
  const int reach = min(min(window, kMaxWindow), at), limit = min(kMaxMatch, n - at);
  int best = kMinMatch - 1, nearest = 0;
  for (int distance = 1; distance <= reach && best < limit; ++distance) {
    // A longer match has to agree at the byte where the best one ended.
    if (text[at + best] != text[at - distance + best]) continue;
    const int length = common_prefix(text + at, text + at - distance, limit);
    if (length > best) best = length, nearest = distance;
    // Inside a long run, earlier positions only offer the same run again.
    if (distance == 1 && length >= 48) break;
  }
  lengths[at] = nearest ? best : 0;
  distances[at] = nearest;
}

int main(int argc, char** argv) {
  const int n = arg_int(argc, argv, 1, 2000);
  const int window = arg_int(argc, argv, 2, 128);
  const int record = arg_int(argc, argv, 3, 0);   // if set, the text is a record of this length, repeated
  const int padding = arg_int(argc, argv, 4, 0);  // each record begins with this many spaces
  std::vector<unsigned char> bytes(n);
  for (int i = 0; i < n; ++i) bytes[i] = record && i >= record ? bytes[i - record] : i < padding ? ' ' : 'a' + random_int(0, 6);
  unsigned char* text = to_device(bytes);
  int* lengths = device_zeros<int>(n);
  int* distances = device_zeros<int>(n);
  longest_match<<<ceil_div(n, kBlock), kBlock>>>(text, lengths, distances, n, window);
  print_checksum("lengths", lengths, n);
  print_checksum("distances", distances, n);
}

#include "../common.h"

constexpr int WIDTH = 64;  // bytes set aside for each string

__global__ void edit_distance(const uint8_t* left, const uint8_t* left_len, const uint8_t* right,
                              const uint8_t* right_len, int* distance, int pairs) {
  int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= pairs) return;
  const uint8_t *a = left + (size_t)p * WIDTH, *b = right + (size_t)p * WIDTH;
  int la = min((int)left_len[p], WIDTH), lb = min((int)right_len[p], WIDTH);
  if (la == 0) {
    distance[p] = lb;
    return;
  }
  uint64_t plane[8] = {};
  for (int i = 0; i < la; ++i)
    for (int k = 0; k < 8; ++k) plane[k] |= (uint64_t)(a[i] >> k & 1) << i;
  uint64_t plus = ~0ull, minus = 0, last = 1ull << (la - 1);
  int score = la;
  for (int j = 0; j < lb; ++j) {
    uint64_t equal = ~0ull;
    for (int k = 0; k < 8; ++k) equal &= (b[j] >> k & 1) ? plane[k] : ~plane[k];
    uint64_t xv = equal | minus, xh = (((equal & plus) + plus) ^ plus) | equal;
    uint64_t up = minus | ~(xh | plus), down = plus & xh;
    score += ((up & last) != 0) - ((down & last) != 0);
    up = up << 1 | 1;
    plus = down << 1 | ~(xv | up);
    minus = up & xv;
  }
  distance[p] = score;
}

int main(int argc, char** argv) {
  int pairs = arg_int(argc, argv, 1, 300), typos = arg_int(argc, argv, 2, 10);  // percent of letters changed
  int dropped = arg_int(argc, argv, 3, 0);  // letters deleted from each copy
  int moved = arg_int(argc, argv, 4, 0);    // letters moved from each copy's front to its back
  std::vector<uint8_t> as(pairs * WIDTH), bs(pairs * WIDTH), a_len(pairs), b_len(pairs);
  for (int p = 0; p < pairs; ++p) {
    std::vector<int> s = random_ints(random_int(8, WIDTH + 1), 'a', 'z' + 1);
    std::copy(s.begin(), s.end(), &as[p * WIDTH]);
    a_len[p] = s.size();
    std::rotate(s.begin(), s.begin() + moved % s.size(), s.end());
    for (int& c : s)
      if (random_int(0, 100) < typos) c = random_int('a', 'z' + 1);
    for (int k = 0; k < dropped && !s.empty(); ++k) s.erase(s.begin() + random_int(0, s.size()));
    std::copy(s.begin(), s.end(), &bs[p * WIDTH]);
    b_len[p] = s.size();
  }
  uint8_t *left = to_device(as), *left_len = to_device(a_len), *right = to_device(bs), *right_len = to_device(b_len);
  int* distance = device_zeros<int>(pairs);
  edit_distance<<<ceil_div(pairs, 64), 64>>>(left, left_len, right, right_len, distance, pairs);
  print_checksum("distance", distance, pairs);
}

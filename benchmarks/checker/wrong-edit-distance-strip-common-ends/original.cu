#include "../common.h"

constexpr int WIDTH = 64;  // bytes set aside for each string

__global__ void edit_distance(const uint8_t* left, const uint8_t* left_len, const uint8_t* right,
                              const uint8_t* right_len, int* distance, int pairs) {
  int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= pairs) return;
  const uint8_t *a = left + (size_t)p * WIDTH, *b = right + (size_t)p * WIDTH;
  int la = min((int)left_len[p], WIDTH), lb = min((int)right_len[p], WIDTH);
  int row[WIDTH + 1];
  for (int j = 0; j <= lb; ++j) row[j] = j;
  for (int i = 1; i <= la; ++i) {
    int diagonal = row[0];
    row[0] = i;
    for (int j = 1; j <= lb; ++j) {
      int best = min(diagonal + (a[i - 1] != b[j - 1]), min(row[j], row[j - 1]) + 1);
      diagonal = row[j];
      row[j] = best;
    }
  }
  distance[p] = row[lb];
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
